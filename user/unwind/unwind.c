/* Walks from frame to frame by each address's rule, or by frame pointers where there is none. */
#include "unwind/unwind.h"

#include "unwind/machine.h"

#define BIT(reg) (1U << (reg))

static inline bool follow(struct machine *machine, const struct recipe *recipe, uint64_t *value)
{
    if (recipe->length ? !machine__evaluate(machine, recipe->expression, recipe->length, value)
                       : !machine__get(machine, recipe->base, value))
        return false;
    *value += recipe->offset;
    return !recipe->in_memory || machine__load(machine, *value, value);
}

/* Turns the machine into the caller's. A register that is lost matters only once it is needed. */
static bool apply(struct machine *machine, const struct frame_rule *rule, bool executing)
{
    uint64_t cfa, saved[REGISTER_COUNT], old_sp = machine->value[REGISTER_SP];
    uint32_t found = 0, lost = 0;

    machine->known &= ~BIT(BASE_CFA);
    if (!follow(machine, &rule->cfa, &cfa))
        return false;
    machine->value[BASE_CFA] = cfa;
    machine->known |= BIT(BASE_CFA);
    for (unsigned i = 0; i < rule->count; i++) {
        saved[i] = 0;
        if (follow(machine, &rule->saved[i], &saved[i]))
            found |= BIT(rule->saved[i].target);
        else
            lost |= BIT(rule->saved[i].target);
    }
    machine->value[REGISTER_SP] = cfa;
    for (unsigned i = 0; i < rule->count; i++)
        machine->value[rule->saved[i].target] = saved[i];
    machine->known = (machine->known | found) & ~lost;
    if (!(found & BIT(REGISTER_IP)) || lost & BIT(REGISTER_SP))
        return false;
    /* Only a signal, or a jump such as longjmp's that is under way, leads anywhere but up. */
    return machine->value[REGISTER_SP] > old_sp || executing || rule->kind == RULE_SIGNAL;
}

static const struct mapping *mapping_at(const struct unwind_input *input, uint64_t address)
{
    return input->mapping_at(input->context, address);
}

static bool is_return_address(const struct unwind_input *input, uint64_t address)
{
    const struct mapping *mapping = mapping_at(input, address - 1);

    if (!mapping || !mapping->binary)
        return mapping; /* generated code, which we cannot read */
    address -= mapping->bias;
    return binary__follows_call(mapping->binary, address) ||
           binary__rule_at(mapping->binary, address, false)->planted;
}

/* Leaves the machine as it was unless the rule leads up the stack to a return address. */
static bool try_guess(struct machine *machine, const struct frame_rule *rule)
{
    struct machine caller = *machine;

    if (!apply(&caller, rule, false) ||
        !is_return_address(machine->input, caller.value[REGISTER_IP]))
        return false;
    *machine = caller;
    return true;
}

static bool guess(struct machine *machine, const struct frame_rule *rule)
{
    struct frame_rule by_frame_pointer;

    if (rule && rule->kind != RULE_NONE && try_guess(machine, rule))
        return true;
    if (rule && rule->no_frame_pointer)
        return false; /* the register is a distant caller's, and frames would go missing unseen */
    frame_rule__from_layout(&by_frame_pointer, &frame_pointer_layout);
    return try_guess(machine, &by_frame_pointer);
}

static bool is_root(const struct machine *machine, const struct frame_rule *rule, bool executing)
{
    return rule->kind == RULE_ROOT ||
           (rule->kind == RULE_CLONE && executing && !machine->value[REGISTER_RESULT]);
}

enum unwind_end unwind__stack(const struct unwind_input *input, struct unwound_frame *frames,
                              size_t max, size_t *depth)
{
    struct machine machine = {.input = input, .known = BIT(REGISTER_COUNT) - 1};
    const struct mapping *mapping = NULL;
    bool executing = true;

    memcpy(machine.value, input->registers->value, sizeof(input->registers->value));
    for (*depth = 0; *depth < max;) {
        uint64_t address = machine.value[REGISTER_IP], within = address - !executing;
        const struct frame_rule *rule = NULL;
        struct binary *binary;

        if (!mapping || within < mapping->start || within >= mapping->end)
            mapping = mapping_at(input, within);
        if (!mapping && !executing)
            return UNWIND_NO_MAPPING;
        binary = mapping ? mapping->binary : NULL;
        if (binary) {
            address -= mapping->bias;
            rule = binary__rule_at(binary, address, executing);
        }
        frames[(*depth)++] =
            (struct unwound_frame){binary, address, executing || (rule && rule->planted)};

        if (rule && is_root(&machine, rule, executing))
            return UNWIND_WHOLE;
        if (rule && (rule->kind == RULE_TABLE || rule->kind == RULE_SIGNAL)) {
            if (!apply(&machine, rule, executing))
                return machine.left_stack ? UNWIND_OUT_OF_STACK : UNWIND_BAD_RULE;
        } else if (!guess(&machine, rule)) {
            return mapping ? UNWIND_NO_RULE : UNWIND_NO_MAPPING;
        }
        executing = rule && rule->kind == RULE_SIGNAL;
        if (executing && input->leave_stub &&
            !input->leave_stub(input->stub_context, input->context, &machine.value[REGISTER_IP]))
            return UNWIND_NO_RULE;
    }
    return UNWIND_TOO_DEEP;
}
