/* Text for people: names that cannot act on a terminal, wrapped paragraphs and aligned tables. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* Valid UTF-8 on one line, with control and format characters spelled out. The caller frees it. */
char *text__printable(const char *text);

/* Writes `lead`, then `text` made printable and wrapped, with further lines indented as far. */
void text__paragraph(FILE *out, const char *lead, const char *text);

/* Things that share a reason, so that each reason is written once. */
struct reasons;

struct reasons *reasons__new(void);
void reasons__free(struct reasons *reasons);
void reasons__add(struct reasons *reasons, const char *subject, const char *why);
/* Writes nothing, not even the title, if there are none. */
void reasons__write(const struct reasons *reasons, const char *title, FILE *out);

struct table;

/* `headings` ends with NULL. One that starts with '<' is that of a left-aligned column. */
struct table *table__new(const char *const *headings);
void table__free(struct table *table);
/* Fills the next cell, row by row, with a printable copy of `text`. */
void table__add(struct table *table, const char *text);
/* The same, and frees `text`. */
void table__take(struct table *table, char *text);
/* Leaves out columns that are empty in every row. With no row: nothing, and false. */
bool table__write(const struct table *table, const char *title, FILE *out);
