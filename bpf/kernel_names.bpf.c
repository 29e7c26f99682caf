/* Has the kernel name one of its own addresses. It is run on request, and attached to nothing. */
#include "vmlinux.h"

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* "NAME", "NAME [MODULE]", or the address in hexadecimal. The kernel's names end at 512 bytes. */
char answer[640];

SEC("raw_tp")
int name_address(__u64 *arguments)
{
    BPF_SNPRINTF(answer, sizeof answer, "%ps", arguments[0]);
    return 0;
}
