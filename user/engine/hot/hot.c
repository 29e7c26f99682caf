/* The counters' memory, and what is read from it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/hot/state.h"

/* The file is sparse. This only bounds the offsets that blocks can be given. */
#define FILE_SIZE (1ULL << 40)
/* A row that takes longer to read was interrupted, and is read again. */
#define QUICK_ROW_NS 2000
#define ROW_ATTEMPTS 4

bool hot__can_patch(const struct plan *plan, bool running, bool *counted)
{
    struct placement *placement =
        placement__new(plan, (struct placement_options){.counters = true, .running = running});
    bool any = placement->points.list->len;

    for (unsigned i = 0; i < plan->sites->len; i++)
        counted[i] = placement->counted[i];
    placement__free(placement);
    return any;
}

static void image__free(void *data)
{
    struct image *image = data;

    placement__free(image->placement);
    for (size_t i = 0; i < G_N_ELEMENTS(image->variants); i++)
        assembly__free(image->variants[i].layout);
    g_free(image);
}

static bool take_lock(struct hot *hot)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", hot->fd);

    hot->lock = open(path, O_RDONLY | O_CLOEXEC);
    return hot->lock >= 0 && flock(hot->lock, LOCK_EX) == 0;
}

/* The limit on file size holds for a memory file too, and going past it is a fatal signal. */
static bool size_file(struct hot *hot)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    getrlimit(RLIMIT_FSIZE, &limit);
    hot->file_size = MIN(FILE_SIZE, limit.rlim_cur);
    errno = EFBIG;
    return hot->file_size > hot->shared_size && ftruncate(hot->fd, hot->file_size) == 0;
}

struct hot *hot__new(GError **error)
{
    struct hot *hot = g_new0(struct hot, 1);
    struct stat status;

    hot->cpu_count = system__cpu_count();
    hot->next_offset = hot->shared_size = FIRST_ROW_OFFSET + hot->cpu_count * COUNTER_ROW_SIZE;
    hot->images = g_ptr_array_new_with_free_func(image__free);
    hot->blocks = g_array_new(false, false, sizeof(struct block));
    hot->left_out = g_array_new(false, false, sizeof(uint64_t));
    hot->shared = MAP_FAILED;
    hot->lock = -1;
    hot->fd = memfd_create(MEMORY_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* Sealed, so that no target can shrink it under us. */
    if (hot->fd < 0 || !size_file(hot) ||
        fcntl(hot->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
        fstat(hot->fd, &status) || !take_lock(hot) ||
        (hot->shared = mmap(NULL, hot->shared_size, PROT_READ | PROT_WRITE, MAP_SHARED, hot->fd,
                            0)) == MAP_FAILED) {
        error__set(error, errno, "cannot make memory for the counters: %m; try --no-patch");
        hot__free(hot);
        return NULL;
    }
    hot->file = (struct file_id){.device = status.st_dev, .inode = status.st_ino};
    return hot;
}

void hot__free(struct hot *hot)
{
    if (!hot)
        return;
    if (hot->shared != MAP_FAILED)
        munmap(hot->shared, hot->shared_size);
    system__close(&hot->fd);
    system__close(&hot->lock);
    g_ptr_array_unref(hot->images);
    g_array_unref(hot->blocks);
    g_array_unref(hot->left_out);
    g_clear_pointer(&hot->held, g_array_unref);
    g_free(hot);
}

void *hot__doorbell(const struct hot *hot)
{
    return hot->shared;
}

struct file_id hot__file(const struct hot *hot)
{
    return hot->file;
}

bool hot__owns(const struct hot *hot, const struct mapping *mapping)
{
    return file_id__equal(mapping->file, hot->file);
}

bool hot__is_any_aeprofs(const struct mapping *mapping)
{
    return g_str_equal(mapping->path, "/memfd:" MEMORY_FILE_NAME " (deleted)");
}

/* Only root may open a mapped file, but anyone can read the list of locks. */
static bool is_listed_as_locked(struct file_id file)
{
    g_autofree char *key = g_strdup_printf(" %02x:%02x:%" PRIu64 " ", major(file.device),
                                           minor(file.device), file.inode);
    g_autofree char *locks = NULL;

    return !g_file_get_contents("/proc/locks", &locks, NULL, NULL) || strstr(locks, key);
}

static bool owner_lives(pid_t pid, const struct mapping *mapping)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
                                            mapping->start, mapping->end);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    return fd < 0 ? is_listed_as_locked(mapping->file) : flock(fd, LOCK_SH | LOCK_NB) != 0;
}

enum hot_presence hot__presence(const struct hot *hot, pid_t pid, const GArray *maps)
{
    enum hot_presence presence = HOT_ABSENT;

    for (unsigned i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);

        if (hot__owns(hot, mapping))
            return HOT_OURS;
        if (hot__is_any_aeprofs(mapping) && presence != HOT_FOREIGN)
            presence = owner_lives(pid, mapping) ? HOT_FOREIGN : HOT_LEFT;
    }
    return presence;
}

struct image *hot__image(struct hot *hot, const struct plan *plan, struct placement_options options)
{
    struct image *image;

    for (unsigned i = 0; i < hot->images->len; i++) {
        image = hot->images->pdata[i];
        if (image->plan == plan && image->options.counters == options.counters &&
            image->options.hooks == options.hooks && image->options.running == options.running)
            return image;
    }
    image = g_new(struct image, 1);
    *image = (struct image){plan, options, placement__new(plan, options), {{0}}};
    g_ptr_array_add(hot->images, image);
    return image;
}

bool hot__has_work(struct hot *hot, const struct plan *plan, struct placement_options options)
{
    return hot__image(hot, plan, options)->placement->points.list->len;
}

bool hot__was_installed(const struct hot *hot, const struct plan *plan)
{
    for (unsigned i = 0; i < hot->images->len; i++) {
        const struct image *image = hot->images->pdata[i];

        if (image->plan == plan && (image->variants[0].layout || image->variants[1].layout))
            return true;
    }
    return false;
}

void hot__forget(struct hot *hot, const struct plan *plan)
{
    for (unsigned i = hot->blocks->len; i-- > 0;)
        if (g_array_index(hot->blocks, struct block, i).image->plan == plan)
            g_array_remove_index(hot->blocks, i);
    for (unsigned i = hot->images->len; i-- > 0;)
        if (((const struct image *)hot->images->pdata[i])->plan == plan)
            g_ptr_array_remove_index(hot->images, i);
}

enum sample_verdict hot__judge(const struct hot *hot, const struct process *process,
                               struct sample *sample)
{
    uint64_t *ip = &sample->user.value[REGISTER_IP];
    const struct mapping *mapping = process__mapping_at(process, *ip);
    uint64_t offset, address;

    if (!mapping || !hot__owns(hot, mapping))
        return SAMPLE_KEEP;
    offset = *ip - mapping->start + mapping->offset;
    for (unsigned i = hot->blocks->len; i-- > 0;) {
        const struct block *block = &g_array_index(hot->blocks, struct block, i);

        if (block->offset > offset)
            continue;
        if (!assembly__original_address(block->variant->layout, offset - block->offset, &address))
            break;
        *ip = address + *ip - (offset - block->offset) - block->distance;
        return SAMPLE_KEEP;
    }
    return SAMPLE_OVERHEAD;
}

static unsigned row_count(const struct hot *hot)
{
    return hot->cpu_count + COUNTER_SPARE_ROWS;
}

/* A counter that is newer than the array is 0 in it. */
static uint64_t cell_in(const GArray *cells, size_t index)
{
    return index < cells->len ? g_array_index(cells, uint64_t, index) : 0;
}

/* A count may be the difference of two counters, so those must be read at nearly one moment. */
static void copy_row(const struct hot *hot, size_t row, uint64_t *copy)
{
    const uint64_t *cells =
        (const uint64_t *)(hot->shared + DOORBELL_SIZE) + row * COUNTERS_PER_ROW;

    for (int attempt = 0; attempt < ROW_ATTEMPTS; attempt++) {
        uint64_t start_ns = system__now_ns();

        for (size_t counter = 0; counter < hot->counters_used; counter++)
            copy[counter] = __atomic_load_n(&cells[counter], __ATOMIC_RELAXED);
        if (system__now_ns() - start_ns < QUICK_ROW_NS + 2 * hot->counters_used)
            break;
    }
}

/* The counts now, less `baseline`. */
static GArray *counts_since(const struct hot *hot, const GArray *baseline)
{
    g_autofree uint64_t *copy = g_new(uint64_t, hot->counters_used);
    GArray *cells = g_array_new(false, false, sizeof(uint64_t));

    g_array_set_size(cells, hot->counters_used * row_count(hot));
    for (size_t row = 0; row < row_count(hot); row++) {
        copy_row(hot, row, copy);
        for (size_t counter = 0; counter < hot->counters_used; counter++) {
            size_t index = counter * row_count(hot) + row;

            g_array_index(cells, uint64_t, index) = copy[counter] - cell_in(baseline, index);
        }
    }
    return cells;
}

/* From here on, the counts go up from `counts`. */
static void continue_from(struct hot *hot, const GArray *counts)
{
    g_array_unref(hot->left_out);
    hot->left_out = counts_since(hot, counts);
}

void hot__pause(struct hot *hot, bool paused)
{
    if (paused && !hot->held) {
        hot->held = counts_since(hot, hot->left_out);
    } else if (!paused && hot->held) {
        continue_from(hot, hot->held);
        g_clear_pointer(&hot->held, g_array_unref);
    }
}

void hot__reset(struct hot *hot)
{
    g_autoptr(GArray) zeros = g_array_new(false, false, sizeof(uint64_t));

    continue_from(hot, zeros);
    if (hot->held)
        g_array_set_size(hot->held, 0);
}

void hot__cut(struct hot *hot)
{
    hot->held_for_cut = !hot->held;
    hot__pause(hot, true);
}

void hot__next(struct hot *hot)
{
    for (unsigned i = 0; i < hot->held->len; i++)
        g_array_index(hot->held, uint64_t, i) += cell_in(hot->left_out, i);
    g_array_unref(hot->left_out);
    hot->left_out = hot->held;
    hot->held = hot->held_for_cut ? NULL : g_array_new(false, false, sizeof(uint64_t));
}

void hot__freeze(struct hot *hot)
{
    hot__pause(hot, true);
    hot->frozen = true;
}

static void add_hits(struct measures *measures, struct site_effect effect, double hits)
{
    measures->count = figure__add(measures->count, figure__exact(hits * effect.count));
    measures->misses = figure__add(measures->misses, figure__exact(hits * effect.misses));
}

static void read_term(const struct hot *hot, const GArray *counts, const struct term *term,
                      unsigned first_counter, struct operation_profile *out)
{
    size_t index = (size_t)(first_counter + term->counter) * row_count(hot);

    out->count_methods |= METHOD_HOT_COUNTERS;
    for (int cpu = -COUNTER_SPARE_ROWS; cpu < (int)hot->cpu_count; cpu++) {
        double hits = term->sign * (double)cell_in(counts, index++);

        if (cpu >= 0) {
            add_hits(&out->cores[cpu], term->site->effect[term->outcome], hits);
            add_hits(&out->total, term->site->effect[term->outcome], hits);
        } else if (hits != 0) {
            profile__mark_incomplete(out, hot->cpu_count, false,
                                     "it also ran in a thread that has no rseq area");
        }
    }
}

void hot__read(const struct hot *hot, struct operation_profile *const *out)
{
    hot__read_plan(hot, NULL, out);
}

void hot__read_plan(const struct hot *hot, const struct plan *plan,
                    struct operation_profile *const *out)
{
    g_autoptr(GArray) counts =
        hot->held ? g_array_ref(hot->held) : counts_since(hot, hot->left_out);

    for (unsigned i = 0; i < hot->images->len; i++) {
        const struct image *image = hot->images->pdata[i];
        const GArray *terms = image->placement->terms;

        if (plan && image->plan != plan)
            continue;
        for (size_t v = 0; v < G_N_ELEMENTS(image->variants); v++) {
            for (unsigned t = 0; image->variants[v].layout && t < terms->len; t++) {
                const struct term *term = &g_array_index(terms, struct term, t);

                read_term(hot, counts, term, image->variants[v].first_counter,
                          out[term->site->operation->id]);
            }
        }
    }
}

struct figure hot__read_outcome(const struct hot *hot, const struct site *site, unsigned outcome)
{
    g_autoptr(GArray) counts =
        hot->held ? g_array_ref(hot->held) : counts_since(hot, hot->left_out);
    bool counted = false;
    double hits = 0;

    for (unsigned i = 0; i < hot->images->len; i++) {
        const struct image *image = hot->images->pdata[i];
        const GArray *terms = image->placement->terms;

        for (size_t v = 0; v < G_N_ELEMENTS(image->variants); v++) {
            for (unsigned t = 0; image->variants[v].layout && t < terms->len; t++) {
                const struct term *term = &g_array_index(terms, struct term, t);
                size_t index =
                    (size_t)(image->variants[v].first_counter + term->counter) * row_count(hot);

                if (term->site != site || term->outcome != outcome)
                    continue;
                counted = true;
                for (size_t row = 0; row < row_count(hot); row++)
                    hits += term->sign * (double)cell_in(counts, index + row);
            }
        }
    }
    return counted ? figure__exact(MAX(hits, 0)) : figure__absent("it has no counter");
}
