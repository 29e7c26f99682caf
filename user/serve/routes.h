/* What each path of the agent does. */
#pragma once

#include "serve/agent.h"
#include "serve/http.h"
#include "serve/renderer.h"

/* What the paths work with. The caller owns it all. */
struct routes {
    struct agent *agent;
    struct metrics *metrics;
    struct renderer *renderer;
};

struct http_handler routes__handler(struct routes *routes);
