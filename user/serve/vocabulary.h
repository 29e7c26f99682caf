/* Bounds the values of a label: the first few names stay, and the rest share one. */
#pragma once

#define VOCABULARY_OTHER "[other]"

struct vocabulary;

struct vocabulary *vocabulary__new(unsigned limit);
void vocabulary__free(struct vocabulary *vocabulary);
/* The name, cut if it is very long, or VOCABULARY_OTHER. It lives as long as the vocabulary. */
const char *vocabulary__word(struct vocabulary *vocabulary, const char *name);
