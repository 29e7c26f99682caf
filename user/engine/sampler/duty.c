/* A bucket of credit for a hook, and turns that grow shorter and rarer as it runs dry. */
#include "engine/sampler/duty.h"

#include <glib.h>

#include "base/system.h"

/* This long an allowance can be saved up or owed, so a short run or rush has exact figures. */
#define SAVED_NS (10.0 * NS_PER_SECOND)
#define MIN_CYCLE_NS (100.0 * NS_PER_MS)
#define MAX_CYCLE_NS (5.0 * NS_PER_SECOND)
#define MIN_TURN_NS (1.0 * NS_PER_MS)
/* Putting the hook in and taking it out may cost aeprof this share of a CPU. */
#define UPKEEP_SHARE 0.003

struct duty duty__new(double allowance)
{
    return (struct duty){.allowance = allowance, .credit_ns = allowance * SAVED_NS};
}

void duty__book(struct duty *duty, uint64_t elapsed_ns, uint64_t hooked_ns, double cost_ns)
{
    double credit_ns = duty->credit_ns + duty->allowance * elapsed_ns - cost_ns;

    duty->credit_ns = CLAMP(credit_ns, -duty->allowance * SAVED_NS, duty->allowance * SAVED_NS);
    /* One quiet turn does not show that the rush is over. */
    duty->load = MAX(cost_ns / MAX(hooked_ns, 1), duty->load / 2);
    duty->rationed = duty->credit_ns < 0 || (duty->rationed && duty->load > duty->allowance);
}

struct turn duty__next_turn(const struct duty *duty, uint64_t upkeep_ns, double chance)
{
    double cycle_ns = CLAMP(upkeep_ns / UPKEEP_SHARE, MIN_CYCLE_NS, MAX_CYCLE_NS);
    double share = duty->allowance / MAX(duty->load, duty->allowance);
    double length_ns = MAX(cycle_ns * share, MIN_TURN_NS);

    /* A turn costs more than its length says, as the hook goes in early and comes out late. */
    if (duty->credit_ns < 0)
        cycle_ns *= 1 - duty->credit_ns / (duty->allowance * NS_PER_SECOND);
    return (struct turn){cycle_ns, chance * (cycle_ns - length_ns), length_ns};
}
