/* The side of the catalog that plans use: matching names, and recording what was found. */
#pragma once

#include "discover/catalog.h"
#include "discover/preset.h"

/* What the binaries planned so far were like. It explains an absence. */
struct findings {
    bool runtime;     /* one of them holds an actor runtime */
    bool hidden;      /* part of that is optimised and has no debug info */
    bool blind;       /* so is a --func match, which may have inlined copies too */
    bool merged;      /* link-time optimisation was free to inline its send functions */
    bool stripped;    /* a program has no symbol table */
    bool marks;       /* one of them was built with -DAEPROF_MARKS */
    bool typed_steps; /* one has a step function for each type of actor */
    unsigned regions; /* how many different ones their marks name */
};

struct findings *catalog__findings(struct catalog *catalog);
/* Its operations have the first ids of the catalog, in the same order. */
const struct preset *catalog__preset(const struct catalog *catalog);
const struct operation *catalog__with_role(const struct catalog *catalog, enum operation_role role);

/* The preset's operation that has a function of this name, or NULL. */
const struct operation *catalog__preset_match(const struct catalog *catalog, const char *name,
                                              bool *batch);
bool catalog__has_globs(const struct catalog *catalog);
/* Whether a --func pattern matches either name. With `resolver`, the match is noted as skipped. */
bool catalog__glob_match(struct catalog *catalog, const char *linked, const char *demangled,
                         bool resolver);
/* The operation of this name, which is added as a --func function if it is new. */
const struct operation *catalog__function(struct catalog *catalog, const char *name);
/* The same, for an operation that only marks can name. */
const struct operation *catalog__marked(struct catalog *catalog, const char *name, bool untimed);
/* NULL if there is none yet. */
const struct operation *catalog__named(const struct catalog *catalog, const char *name);

void catalog__mark_found(struct catalog *catalog, const struct operation *operation);
bool catalog__was_found(const struct catalog *catalog, const struct operation *operation);
