/* Names each handler by the function that its label leads to, and finds it in the source. */
#include <dwarf.h>
#include <string.h>

#include "binary/scopes.h"
#include "discover/handlers.h"

#define MAX_FRAMES 64
#define MAX_BLOCK_DEPTH 16
/* A handler's head has no #line of its own, so for up to this many lines the numbers are stale. */
#define HEAD_LINES 8

struct namer {
    struct planner *planner;
    const struct copy *step;
    char *prefix; /* Parser_handle_ */
};

struct source {
    const char *file;
    unsigned line;
};

static char *message_in(const struct namer *namer, const char *function)
{
    if (!function || !g_str_has_prefix(function, namer->prefix))
        return NULL;
    function += strlen(namer->prefix);
    return g_strndup(function, strcspn(function, "."));
}

/* The frame at `address` that has `depth` others around it. */
static struct source_frame frame_at(const struct namer *namer, uint64_t address, size_t depth)
{
    struct source_frame frames[MAX_FRAMES];
    size_t count = binary__frames_at(namer->planner->binary, address, frames, MAX_FRAMES);

    return depth < count ? frames[count - 1 - depth] : (struct source_frame){0};
}

static const struct instruction *code_of(const struct namer *namer, const struct handler *handler,
                                         unsigned index)
{
    return &namer->step->flow->nodes[g_array_index(handler->nodes, uint32_t, index)].instruction;
}

static void name_by_debug_info(const struct namer *namer, struct handler *handler)
{
    for (unsigned i = 0; !handler->message && i < handler->nodes->len; i++)
        handler->message =
            message_in(namer, frame_at(namer, code_of(namer, handler, i)->address, 1).name);
}

static void name_by_call(const struct namer *namer, struct handler *handler)
{
    for (unsigned i = 0; !handler->message && i < handler->nodes->len; i++) {
        uint64_t target = code_of(namer, handler, i)->target;
        const struct symbol *callee = binary__function_at(namer->planner->binary, target);

        handler->message =
            callee && callee->address == target ? message_in(namer, callee->name) : NULL;
        if (handler->message) {
            handler->function = callee;
            handler->distance = i;
        }
    }
}

/* One handler may call another's function, which then names the label that is nearest to it. */
static void drop_borrowed_names(GArray *handlers)
{
    g_autoptr(GHashTable) nearest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct handler *all = (struct handler *)handlers->data;

    for (unsigned i = 0; i < handlers->len; i++) {
        const struct handler *best =
            all[i].message ? g_hash_table_lookup(nearest, all[i].message) : NULL;

        if (all[i].message && (!best || all[i].distance < best->distance))
            g_hash_table_insert(nearest, g_strdup(all[i].message), &all[i]);
    }
    for (unsigned i = 0; i < handlers->len; i++)
        if (all[i].message && g_hash_table_lookup(nearest, all[i].message) != &all[i]) {
            g_clear_pointer(&all[i].message, g_free);
            all[i].function = NULL;
        }
}

/* Where the function that is inlined into `parent` under that name is declared. */
/* NOLINTNEXTLINE(misc-no-recursion): MAX_BLOCK_DEPTH ends it */
static struct source declaration(Dwarf_Die *parent, const char *name, unsigned depth)
{
    struct source found = {0};
    Dwarf_Die die;
    int line;

    if (depth > MAX_BLOCK_DEPTH || dwarf_child(parent, &die) != 0)
        return found;
    do {
        if (dwarf_tag(&die) == DW_TAG_lexical_block)
            found = declaration(&die, name, depth + 1);
        else if (g_strcmp0(scope__name(&die), name) == 0 && dwarf_decl_line(&die, &line) == 0)
            found = (struct source){"", line};
    } while (!found.file && dwarf_siblingof(&die, &die) == 0);
    return found;
}

/* Keeps the first line of the handler's body: in the actor's language if it has any such. */
static void consider(const struct namer *namer, struct handler *handler, struct source head,
                     struct source_frame frame)
{
    const char *suffix = catalog__preset(namer->planner->catalog)->source_suffix;
    bool own = frame.file && g_str_has_suffix(frame.file, suffix);
    bool had_own = handler->file && g_str_has_suffix(handler->file, suffix);

    if (!frame.file || !frame.line || (had_own && !own) ||
        (own && frame.line >= head.line && frame.line <= head.line + HEAD_LINES))
        return;
    if (!handler->file || own != had_own || frame.line < handler->line) {
        handler->file = frame.file;
        handler->line = frame.line;
    }
}

static void locate_inlined(const struct namer *namer, struct handler *handler)
{
    g_autofree char *name = g_strconcat(namer->prefix, handler->message, NULL);
    Dwarf_Die step = namer->step->die;
    struct source head = declaration(&step, name, 0);

    for (unsigned i = 0; head.file && i < handler->nodes->len; i++) {
        struct source_frame frame = frame_at(namer, code_of(namer, handler, i)->address, 1);

        if (g_strcmp0(frame.name, name) == 0)
            consider(namer, handler, head, frame);
    }
}

static void locate_function(const struct namer *namer, struct handler *handler)
{
    const struct flow *flow = planner__flow(namer->planner, handler->function->address, NULL);
    struct source_frame entry = frame_at(namer, handler->function->address, 0);

    for (uint32_t i = 0; flow && i < flow->count; i++)
        consider(namer, handler, (struct source){entry.file, entry.line},
                 frame_at(namer, flow->nodes[i].instruction.address, 0));
}

void handler_names__find(struct planner *planner, const struct copy *step, GArray *handlers)
{
    g_autofree char *prefix =
        g_strconcat(step->operation->name, catalog__preset(planner->catalog)->handler_infix, NULL);
    const struct namer namer = {planner, step, prefix};
    struct handler *all = (struct handler *)handlers->data;

    for (unsigned i = 0; i < handlers->len; i++) {
        /* A label of several messages has the name of only one of them. */
        if (all[i].id_count > 1)
            continue;
        if (step->described)
            name_by_debug_info(&namer, &all[i]);
        name_by_call(&namer, &all[i]);
    }
    drop_borrowed_names(handlers);
    for (unsigned i = 0; step->described && i < handlers->len; i++) {
        if (all[i].function)
            locate_function(&namer, &all[i]);
        else if (all[i].message)
            locate_inlined(&namer, &all[i]);
    }
}
