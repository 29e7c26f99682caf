/* The two ways to attach a BPF program to uprobes. libbpf 1.1 wraps neither as we need it. */
#include "engine/uprobe/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <glib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/perf_event.h"
#include "engine/uprobe/anchors.h"

#define UPROBE_EVENT_TYPE "/sys/bus/event_source/devices/uprobe/type"

/* The uprobe_multi form of BPF_LINK_CREATE's argument, from Linux 6.6's <linux/bpf.h>. */
struct multi_link_attributes {
    uint32_t program, target, attach_type, flags;
    uint64_t path, offsets, reference_counter_offsets, cookies;
    uint32_t count, multi_flags, pid, unused;
};

static int open_multi(const struct link_request *request, const char *path)
{
    struct multi_link_attributes attributes = {
        .program = request->program,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)request->offsets,
        .cookies = (uintptr_t)request->cookies,
        .count = request->count,
        .pid = request->pid,
    };

    return syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

/* The fix of the filter, in Linux 6.10, came with a check that refuses a negative PID first. */
bool links__multi_works(void)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                       {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options,
                .expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
    AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", nothing,
                                           G_N_ELEMENTS(nothing), &options);
    const uint64_t offset = 0;
    struct link_request request = {.program = program, .count = 1, .offsets = &offset};

    if (program < 0 || open_multi(&request, "/") >= 0 || errno != EBADF)
        return false;
    request.pid = -1;
    return open_multi(&request, "/") < 0 && errno == EINVAL;
}

/* The link keeps the event alive. It runs the program in every thread of the process. */
static int open_lone_event(const struct link_request *request, const char *path)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->cookies[0]);
    struct perf_event_attr attributes = {
        .config1 = (uintptr_t)path,
        .config2 = request->offsets[0],
    };
    g_autofree char *type = NULL;
    AUTO_CLOSE int event = -1;

    if (!g_file_get_contents(UPROBE_EVENT_TYPE, &type, NULL, NULL))
        return -1;
    attributes.type = strtoul(type, NULL, 10);
    event = perf_event__open(attributes, request->pid, -1);
    return event < 0 ? -1 : bpf_link_create(request->program, event, BPF_PERF_EVENT, &options);
}

static int open_event(const struct link_request *request, const char *path)
{
    int tracepoint = anchors__tracepoint(request->anchors, request);
    /* It need not count. Being open is what puts the breakpoint in. */
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_TRACEPOINT, .config = tracepoint, .disabled = true};

    return tracepoint < 0 ? open_lone_event(request, path)
                          : perf_event__open(attributes, request->pid, -1);
}

unsigned links__open(const struct link_request *request, int *fds, uint32_t *refused)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", request->file);
    struct link_request low = *request, high = *request;
    unsigned made;

    if (request->multi || request->count == 1) {
        fds[0] = request->multi ? open_multi(request, path) : open_event(request, path);
        if (fds[0] >= 0)
            return 1;
        if (request->count == 1 || errno == ESRCH) {
            *refused += request->count;
            return 0;
        }
    }
    /* One instruction that the kernel does not accept fails a whole link. */
    low.count /= 2;
    high.count -= low.count;
    high.offsets += low.count;
    high.cookies += low.count;
    made = links__open(&low, fds, refused);
    return made + links__open(&high, fds + made, refused);
}
