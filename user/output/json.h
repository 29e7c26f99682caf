/* What the parts of the JSON share. */
#pragma once

#include <jansson.h>

#include "model/figure.h"

/* Any bytes as a valid string, and NULL as null. */
json_t *json__text(const char *text);
/* An integer if it is whole and fits one, and null if it is not finite. */
json_t *json__number(double number);
json_t *json__figure(struct figure figure);
