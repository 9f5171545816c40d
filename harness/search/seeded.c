/* The ordinary source of runs. plan.c says what each of them is. */
#include "search/campaign.h"

static bool next(void *state, const struct search *search, struct run *run) {
    (void)state;
    run->worker = run->workers[kind_of_run(search, run->number)];
    run->schedule = plan_run(search, run->number);
    aim_run(search->aim, run->workers[search->late ? RUN_LATE : RUN_WHOLE], run->number, &run->schedule.plan);
    return true;
}

static bool observe(void *state, const struct search *search, struct run *run, struct outcome *outcome) {
    (void)state;
    aim_observe(search->aim, outcome);
    schedule_free(&run->schedule);
    return !outcome_failed(outcome) && plan_steered_run(outcome, run->number, &run->schedule);
}

const struct source seeded_source = {.next = next,
                                     .observe = observe,
                                     .allows_late_runs = true,
                                     .allows_aim = true,
                                     .allows_native_tries = true};
