/* The run that an input stands for. */
#include "search/fuzz.h"

struct schedule schedule_of_input(const struct search *search, const struct gs_input *input, uint32_t data) {
    enum finalize_choice finalize = search->finalize;
    struct gs_plan plan = {.entropy = FUZZ_ENTROPY,
                           .strategy = GS_STRATEGY_FUZZ,
                           .feeds_back = true,
                           .data = data,
                           .input = *input};
    bool finalizes = finalize == FINALIZE_ALWAYS;
    for (const struct gs_rule *rule = input->rules; rule < input->rules + input->count; rule++) {
        finalizes |= rule->kind == GS_RULE_FINALIZE;
        plan.withhold |= rule->kind == GS_RULE_WITHHOLD;
        plan.scan_all |= rule->kind == GS_RULE_COLLECT && rule->argument == GS_FULL_COLLECTION;
    }
    plan.finalize = finalize == FINALIZE_NEVER ? GS_FINALIZE_NEVER
                    : finalizes                ? GS_FINALIZE_ALWAYS
                                               : GS_FINALIZE_IF_THREADS_REMAIN;
    struct schedule schedule = {.plan = plan};
    unpack_schedule(&schedule);
    return schedule;
}
