/* The process tree in the report and in the JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "model/process_tree.h"

/* Writes nothing if `tree` is NULL, or if the command is known to have had no children. */
void tree__write(const struct process_tree *tree, FILE *out);
/* A JSON null if `tree` is NULL. */
json_t *tree__json(const struct process_tree *tree);
