/* The binaries that a run has met, each with its plan. */
#pragma once

#include "discover/plan.h"
#include "target/maps.h"

struct survey {
    struct catalog *catalog;
    struct debug_files *debug_files;
    struct binary_cache *binaries;
    GHashTable *plans; /* struct binary -> struct plan */
    GHashTable *found; /* the operations that any plan has had, even one that has been dropped */
    uint64_t plans_made;
};

/* A binary in one process. */
struct module {
    const struct plan *plan;
    uint64_t bias;
};

/* What one process has mapped now. */
struct layout {
    GArray *maps;    /* struct mapping, the executable ones resolved */
    GArray *modules; /* struct module */
};

struct survey *survey__new(const char *const *globs);
/* Comes before any binary is met. `paths` are those of --debug-file, and may be NULL. */
bool survey__use_debug_files(struct survey *survey, char *const *paths, GError **error);
void survey__free(struct survey *survey);

/* Makes the plan if this binary has none yet. */
const struct plan *survey__plan(struct survey *survey, struct binary *binary);
/* Frees a binary and its plan. */
void survey__drop(struct survey *survey, const struct binary *binary);

bool survey__layout(struct survey *survey, pid_t pid, struct layout *layout, GError **error);
void layout__clear(struct layout *layout);
#define AUTO_LAYOUT __attribute__((cleanup(layout__clear)))
