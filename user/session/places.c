/* Gives sampled locations their names and their operations. */
#include "session/places.h"

#include <inttypes.h>

#include "session/uses.h"

#define MAX_INLINE_DEPTH 64

struct places {
    struct profile *profile;
    struct survey *survey;
    struct sampler *sampler;
    GHashTable *known; /* struct location -> struct place */
    struct spins *spins;
};

struct places *places__new(struct profile *profile, struct survey *survey, struct sampler *sampler)
{
    struct places *places = g_new(struct places, 1);

    *places = (struct places){profile, survey, sampler,
                              .known = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    places->spins = spins__new();
    return places;
}

void places__free(struct places *places)
{
    if (!places)
        return;
    g_hash_table_unref(places->known);
    spins__free(places->spins);
    g_free(places);
}

/* Of the instructions that can run just before `address`, the one to assume. */
static uint64_t predecessor(const struct flow *flow, uint64_t address)
{
    uint32_t node = flow__find(flow, address);
    const struct flow_node *here;

    if (node == FLOW_NONE)
        return address;
    here = &flow->nodes[node];
    if (here->predecessor_count == 1 && !here->entered)
        return flow->nodes[flow->predecessors[here->first_predecessor]].instruction.address;
    if (node && here[-1].next == node && !(here[-1].instruction.traits & TRAIT_PADDING))
        return here[-1].instruction.address;
    return address;
}

/* An interrupt waits for the slow instruction, so a sample's address is that of the next one. */
static uint64_t charged_address(const struct plan *plan, const struct location *location)
{
    const struct symbol *function;
    const struct flow *flow;

    if (location->kind == LOCATION_CALLING)
        return location->address - 1;
    function = binary__function_at(location->binary, location->address);
    if (function ? function->address == location->address : !plan__flow_at(plan, location->address))
        return location->address;
    flow = plan__flow_at(plan, location->address);
    return flow ? predecessor(flow, location->address) : location->address - 1;
}

static struct place *new_place(size_t frame_count)
{
    struct place *place = g_malloc0(sizeof(*place) + frame_count * sizeof(place->frames[0]));

    place->frame_count = frame_count;
    return place;
}

static struct place *place_in_binary(struct places *places, const struct location *location)
{
    const struct plan *plan = survey__plan(places->survey, location->binary);
    const char *path = binary__path(location->binary);
    uint64_t address = charged_address(plan, location);
    struct source_frame sources[MAX_INLINE_DEPTH];
    size_t count = places->profile ? binary__frames_at(location->binary, address, sources,
                                                       G_N_ELEMENTS(sources))
                                   : 0;
    struct place *place = new_place(count);

    place->function = binary__function_at(location->binary, address);
    place->signs = place->function ? uses__signs(place->function->name) : 0;
    if (location->kind == LOCATION_EXECUTING)
        place->conduct = spins__before(places->spins, location->binary, location->address);
    place->operation_count =
        plan__operations_at(plan, address, place->operations, PLACE_MAX_OPERATIONS);
    for (size_t i = 0; i < count; i++) {
        struct frame frame = {sources[i].name,    path, sources[i].file, sources[i].line,
                              sources[i].inlined, false};
        g_autofree char *made_up = NULL;

        if (!frame.name) {
            g_autofree char *file = g_path_get_basename(path);
            struct address_range function;
            bool described = binary__described_range(location->binary, address, &function);

            made_up = g_strdup_printf("%s+0x%" PRIx64, file, described ? function.start : address);
            frame.name = made_up;
        }
        place->signs |= uses__signs(frame.name);
        place->frames[i] = profile__add_frame(places->profile, &frame);
    }
    return place;
}

static struct place *place_in_memory(struct places *places, const struct location *location)
{
    struct frame frame = {.kernel = location->kind == LOCATION_KERNEL};
    struct place *place = new_place(places->profile ? 1 : 0);

    place->in_kernel = frame.kernel;
    if (!places->profile)
        return place;
    if (location->kind == LOCATION_NAMED)
        frame = *location__frame(location);
    if (frame.kernel)
        frame.name = sampler__kernel_name(places->sampler, location->address);
    if (location->kind == LOCATION_GENERATED)
        frame.name = sampler__generated_name(places->sampler, location->address);
    if (!frame.name)
        frame.name = "[unknown]";
    place->signs = uses__signs(frame.name);
    place->frames[0] = profile__add_frame(places->profile, &frame);
    return place;
}

const struct place *places__get(struct places *places, const struct location *location)
{
    struct place *place = g_hash_table_lookup(places->known, location);

    if (!place) {
        place = location->binary ? place_in_binary(places, location)
                                 : place_in_memory(places, location);
        g_hash_table_insert(places->known, (void *)location, place);
    }
    return place;
}
