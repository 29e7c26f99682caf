/*
 * The model's structs as tables, which drive the writing, reading and merging of recordings.
 *
 * A new member of a struct takes one line in schema.c. The names there are the recording's format:
 * once released, none may change or take another meaning.
 */
#pragma once

#include "model/profile.h"

enum field_kind {
    FIELD_BOOL,
    FIELD_INT,
    FIELD_U32,
    FIELD_U64,
    FIELD_REAL,       /* never negative */
    FIELD_TEXT,       /* never NULL */
    FIELD_MAYBE_TEXT, /* may be NULL */
    FIELD_COMMAND,    /* a command line from a process, or NULL */
    FIELD_CHOICE,     /* an enum, saved by name */
    FIELD_FIGURE,
    FIELD_COUNTS, /* an array of uint64_t */
    FIELD_STRUCT,
    FIELD_OPTIONAL,   /* a pointer to a struct, or NULL */
    FIELD_LIST,       /* a GArray of structs */
    FIELD_OPERATIONS, /* profile.operations */
    FIELD_OPERATION,  /* a pointer to one of those */
    FIELD_NOTES,      /* profile.notes */
    FIELD_CORES,      /* profile.core_count structs */
    FIELD_FRAMES,     /* stack.frames, with its depth */
    FIELD_POINTS,     /* traffic_type.points, with their count */
    FIELD_UNSAVED,
};

/* What becomes of a field when two rows are merged. */
enum merge_rule {
    MERGE_KEY,      /* rows with equal keys are merged, and others are listed one after another */
    MERGE_FIRST,    /* the first that is set */
    MERGE_SUM,      /* also of structs and lists, by their own rules; "or" for a bool */
    MERGE_ALL,      /* "and" */
    MERGE_BITS,     /* "or" */
    MERGE_MAX,      /* the larger */
    MERGE_CYCLES,   /* a sum, at one clock rate */
    MERGE_SAMPLES,  /* a sum, at one sample weight */
    MERGE_MEAN,     /* weighted by shape.weight */
    MERGE_QUANTILE, /* likewise, with an interval that spans both */
    MERGE_APART,    /* merge.c has code for it */
};

struct field {
    const char *name;
    enum field_kind kind;
    size_t offset;
    enum merge_rule rule;
    const struct shape *shape;  /* of a struct, or of a list's rows */
    const char *const *choices; /* by value, ending with NULL */
    size_t length;              /* of FIELD_COUNTS */
};

struct shape {
    const char *tag; /* as in C */
    size_t size;
    const struct field *fields;        /* ends with one that has no name */
    void *(*create)(void);             /* for FIELD_OPTIONAL */
    double (*weight)(const void *row); /* how many values its means and quantiles are of */
};

extern const struct shape profile_shape;
/* By enum figure_kind. */
extern const char *const figure_kinds[];

#define FOR_EACH_FIELD(each, of)                                                                   \
    for (const struct field *(each) = (of)->fields; (each)->name; (each)++)
/* The member of `row` that `field` describes. */
#define MEMBER(type, row, field) (*(type *)((char *)(row) + (field)->offset))

/* The rows of a FIELD_LIST, a FIELD_OPERATIONS or a FIELD_CORES of `owner`. */
size_t field__row_count(const struct field *field, const void *owner,
                        const struct profile *profile);
void *field__row(const struct field *field, const void *owner, size_t index);
/* Makes a FIELD_LIST empty if it is NULL. */
void field__make_list(const struct field *field, void *owner);
/* Appends a zeroed row to a FIELD_LIST or a FIELD_OPERATIONS. */
void *field__add_row(const struct field *field, void *owner);
/* The value of a FIELD_BOOL, FIELD_INT, FIELD_U32, FIELD_U64 or FIELD_CHOICE. */
int64_t field__whole(const struct field *field, const void *row);
void field__set_whole(const struct field *field, void *row, int64_t value);
