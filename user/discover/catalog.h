/* The operations that a run looks for: those of the runtime's preset, then each --func match. */
#pragma once

#include "base/error.h"
#include "model/role.h"

struct operation {
    unsigned id;       /* its index in the catalog */
    const char *name;  /* in the CSV and the JSON: mailbox_send */
    const char *label; /* in the text report: Mailbox Send */
    enum operation_role role;
    bool batch;    /* counted in messages, not in calls */
    bool polled;   /* its misses may be far hotter than its successes */
    bool can_miss; /* can find its queue full or empty */
    bool untimed;  /* an event, which has no length */

    const struct operation *type; /* of a handler */
    const char *file;             /* of a handler, or NULL */
    unsigned line;
};

struct catalog;

/* `globs` are the --func patterns, ending with NULL. It may itself be NULL. */
struct catalog *catalog__new(const char *const *globs);
void catalog__free(struct catalog *catalog);

/* The catalog grows as plans are made. Operations keep their ids and addresses. */
unsigned catalog__size(const struct catalog *catalog);
const struct operation *catalog__get(const struct catalog *catalog, unsigned id);

/* The detail (model/role.h) of that name, which is added if it is new. */
const struct operation *catalog__detail(struct catalog *catalog, const char *name,
                                        enum operation_role role, const struct operation *type);
void catalog__set_source(struct catalog *catalog, const struct operation *handler, const char *file,
                         unsigned line);

/* Appends what a reader must know about the counts, as static strings. */
void catalog__add_notes(const struct catalog *catalog, GPtrArray *notes);

/* Something that was looked for and that no plan found. */
struct absence {
    const char *name; /* an operation, or a --func pattern */
    char *why;        /* the cause and the cure, in one line */
};

/* What the plans made so far did not find: an array of struct absence that owns its texts. */
GArray *catalog__absences(const struct catalog *catalog);
