/*
 * Left alone, libbpf reads the kernel's 6 MB of BTF for each object, and searches all of it for
 * each structure. So the few structures of vmlinux.h are copied into a small BTF of their own, and
 * the IDs of tracepoints and iterators are noted in the same pass.
 */
#include "engine/kernel_types.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#define TRACEPOINT_PREFIX "btf_trace_"
#define ITERATOR_PREFIX "bpf_iter_"

static const char *const structures[] = {
#include "kernel_structures.h"
};

struct extract {
    const struct btf *kernel;
    struct btf *small;
    GHashTable *ids; /* in `kernel` -> in `small` */
    int pointer;     /* stands for all pointers: a relocation never follows one */
    bool failed;
};

static GHashTable *hooks; /* the name of a tracepoint's or an iterator's type -> its ID */

static int checked(struct extract *extract, int result)
{
    extract->failed |= result < 0;
    return MAX(result, 0);
}

static int copy_type(struct extract *extract, uint32_t id);

/* btf__add_type copies the names, and leaves the types that it refers to for us to renumber. */
static void renumber(struct extract *extract, const struct btf_type *original, int copy)
{
    if (btf_is_array(original)) {
        int element = copy_type(extract, btf_array(original)->type);
        int index = copy_type(extract, btf_array(original)->index_type);
        struct btf_array *array = btf_array(btf__type_by_id(extract->small, copy));

        array->type = element;
        array->index_type = index;
    }
    for (int i = 0; btf_is_composite(original) && i < btf_vlen(original); i++) {
        int member = copy_type(extract, btf_members(original)[i].type);

        btf_members(btf__type_by_id(extract->small, copy))[i].type = member;
    }
}

static int copy_type(struct extract *extract, uint32_t id)
{
    const struct btf_type *type = btf__type_by_id(extract->kernel, id);
    int copy;

    while (btf_is_mod(type) || btf_is_typedef(type))
        type = btf__type_by_id(extract->kernel, id = type->type);
    if (btf_is_ptr(type))
        return extract->pointer;
    copy = GPOINTER_TO_INT(g_hash_table_lookup(extract->ids, GUINT_TO_POINTER(id)));
    if (copy)
        return copy;
    copy = checked(extract, btf__add_type(extract->small, extract->kernel, type));
    g_hash_table_insert(extract->ids, GUINT_TO_POINTER(id), GINT_TO_POINTER(copy));
    if (copy)
        renumber(extract, type, copy);
    return copy;
}

static void scan(struct extract *extract)
{
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < G_N_ELEMENTS(structures); i++)
        g_hash_table_add(wanted, (void *)structures[i]);
    for (uint32_t id = 1, count = btf__type_cnt(extract->kernel); id < count; id++) {
        const struct btf_type *type = btf__type_by_id(extract->kernel, id);
        const char *name = btf__name_by_offset(extract->kernel, type->name_off);

        if (btf_is_struct(type) && g_hash_table_contains(wanted, name))
            copy_type(extract, id);
        else if ((btf_is_typedef(type) && g_str_has_prefix(name, TRACEPOINT_PREFIX)) ||
                 (btf_is_func(type) && g_str_has_prefix(name, ITERATOR_PREFIX)))
            g_hash_table_insert(hooks, g_strdup(name), GUINT_TO_POINTER(id));
    }
}

/* A file that holds the small BTF, or -1. */
static int write_extract(const struct btf *kernel)
{
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    struct extract extract = {.kernel = kernel, .small = btf__new_empty(), .ids = ids};
    const void *bytes = NULL;
    uint32_t size = 0;
    int file = -1;

    if (extract.small) {
        extract.pointer = checked(&extract, btf__add_ptr(extract.small, 0));
        scan(&extract);
        bytes = btf__raw_data(extract.small, &size);
    }
    if (bytes && !extract.failed)
        file = memfd_create("kernel-types", MFD_CLOEXEC);
    if (file >= 0 && write(file, bytes, size) != size)
        close(g_steal_fd(&file));
    btf__free(extract.small);
    return file;
}

static unsigned id_of(const char *prefix, const char *name)
{
    g_autofree char *type = g_strconcat(prefix, name, NULL);

    return GPOINTER_TO_UINT(g_hash_table_lookup(hooks, type));
}

static bool is_iterator(const struct bpf_program *program)
{
    return bpf_program__expected_attach_type(program) == BPF_TRACE_ITER;
}

/* libbpf reads the kernel's BTF for a tracing program, unless that has another target. */
static int on_open(struct bpf_program *program, long file)
{
    return bpf_program__set_attach_target(program, (int)file, NULL);
}

static int on_load(struct bpf_program *program, struct bpf_prog_load_opts *options,
                   G_GNUC_UNUSED long file)
{
    const char *name = strchr(bpf_program__section_name(program), '/') + 1;

    options->attach_prog_fd = 0;
    options->attach_btf_id =
        id_of(is_iterator(program) ? ITERATOR_PREFIX : TRACEPOINT_PREFIX, name);
    return options->attach_btf_id ? 0 : -ESRCH;
}

static int on_attach(const struct bpf_program *program, G_GNUC_UNUSED long file,
                     struct bpf_link **link)
{
    *link = is_iterator(program) ? bpf_program__attach_iter(program, NULL)
                                 : bpf_program__attach_trace(program);
    return *link ? 0 : -errno;
}

static void take_over_hooks(int file)
{
    LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .cookie = file, .prog_setup_fn = on_open,
                .prog_prepare_load_fn = on_load, .prog_attach_fn = on_attach);

    libbpf_register_prog_handler("tp_btf/", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, &handler);
    libbpf_register_prog_handler("iter/", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, &handler);
}

/* Reading the file takes a system call for each page. Linux 6.16 lets it be mapped. */
static struct btf *load_kernel_types(void)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(KERNEL_BTF, false, NULL);

    return file ? btf__new(g_mapped_file_get_contents(file), g_mapped_file_get_length(file))
                : btf__load_vmlinux_btf();
}

/* If this fails, libbpf tries for itself and says what is wrong. */
static void *prepare(G_GNUC_UNUSED void *unused)
{
    static struct bpf_object_open_opts options = {.sz = sizeof options};
    struct btf *kernel = load_kernel_types();
    int file;

    hooks = g_hash_table_new(g_str_hash, g_str_equal);
    file = kernel ? write_extract(kernel) : -1;
    btf__free(kernel);
    if (file >= 0) {
        options.btf_custom_path = g_strdup_printf("/proc/self/fd/%d", file);
        take_over_hooks(file);
    }
    return &options;
}

const struct bpf_object_open_opts *kernel_types__open_options(void)
{
    static GOnce once = G_ONCE_INIT;

    return g_once(&once, prepare, NULL);
}

bool kernel_types__has_tracepoint(const char *name)
{
    kernel_types__open_options();
    return id_of(TRACEPOINT_PREFIX, name);
}
