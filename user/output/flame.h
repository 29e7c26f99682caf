/* Trees of frames, drawn as an SVG picture that can be zoomed and searched. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

struct flame_node {
    const char *name; /* any bytes; the flame has its own copy */
    double width;     /* callees included, in any unit */
    double colour;    /* 0 to 1, or -1 to 1 in a diverging flame; NAN is grey */
    double fade;      /* 0 for the full colour, 1 for the palest */
    double values[2]; /* the caller's own, for its tooltip */
    /* The rest is the flame's. */
    struct flame_node *parent, *last_child, *previous;
};

/* Appends the lines that follow the name. It is called only for frames wide enough to draw. */
typedef void flame_tooltip(const struct flame_node *node, GString *text, const void *context);

struct flame {
    /* The caller sets these, and keeps the texts. */
    const char *heading;
    const char *low_label, *high_label; /* the two ends of the colour scale */
    bool diverging;                     /* blue, grey, red; otherwise yellow to red */
    double span; /* if above 0, it is a chart of so many seconds: frames keep their order */
    flame_tooltip *tooltip;
    const void *context;

    struct flame_node *root; /* "all"; the caller gives it its width too */
    GPtrArray *nodes;        /* struct flame_node, a parent before its children */
    GHashTable *index;
    GStringChunk *names;
};

struct flame *flame__new(void);
void flame__free(struct flame *flame);

/* The child of that name. A new one is all zeros. It lives as long as the flame. */
struct flame_node *flame__child(struct flame *flame, struct flame_node *parent, const char *name);
/* A new last child, whatever children there are. One with a NULL name is a gap. */
struct flame_node *flame__append(struct flame *flame, struct flame_node *parent, const char *name);

/* Writes one picture with the flames one below the other. `flames` ends with NULL. */
void flame__write(const struct flame *const *flames, const char *title, FILE *out);
