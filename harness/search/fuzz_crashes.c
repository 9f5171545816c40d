/* Keeps for each distinct failure the shortest input found that causes it, and saves that beside its replay.
 */
#include "search/fuzz.h"
#include "verdict/reduce.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define SHORTENING_RUNS 200         /* for one input; the other jobs may have to wait meanwhile */
#define SCRIPT_SEARCHED (256 << 10) /* bytes from the end of the program's output */
#define SCRIPT_BEGINS "# gilstress: script begins\n"
#define SCRIPT_ENDS "# gilstress: script ends\n"

struct crash {
    char *fingerprint, *script;
    struct gs_input input;
    bool is_beyond_rules; /* An ordinary run, a try or a packed schedule has caused it. */
};

struct crashes {
    const struct search *search;
    pthread_mutex_t lock; /* guards the list */
    struct crash *items;
    size_t count;
};

struct shortening {
    const struct search *search;
    struct worker *worker;
    struct limits limits;
    struct crash *crash;
    uint32_t data;
    unsigned runs;
};

struct crashes *crashes_new(const struct search *search) {
    return duplicate(&(struct crashes){.search = search, .lock = PTHREAD_MUTEX_INITIALIZER},
                     sizeof(struct crashes));
}

static struct outcome run_input(const struct shortening *shortening, const struct gs_input *input) {
    struct schedule schedule = schedule_of_input(shortening->search, input, shortening->data);
    struct outcome outcome = worker_run(shortening->worker, &schedule, shortening->limits);
    schedule_free(&schedule);
    return outcome;
}

static size_t count_rules(const void *shortening) {
    return ((const struct shortening *)shortening)->crash->input.count;
}

static bool try_without_rules(void *data, size_t start, size_t end) {
    struct shortening *shortening = data;
    struct gs_input shorter = shortening->crash->input;
    memmove(&shorter.rules[start], &shorter.rules[end], (shorter.count - end) * sizeof *shorter.rules);
    shorter.count -= end - start;
    struct outcome outcome = run_input(shortening, &shorter);
    if (fails_with(&outcome, shortening->crash->fingerprint))
        shortening->crash->input = shorter;
    return outcome.ending != ENDED_TIMEOUT && ++shortening->runs < SHORTENING_RUNS && !interrupted;
}

/* Takes rules away while the failure stays, and returns whether any could go. It uses a process of its own,
 * so that the outcome in hand survives if the failure does not come again. */
static bool shorten(struct shortening shortening) {
    const struct worker *worker = shortening.worker;
    uint32_t whole = shortening.crash->input.count;
    shortening.worker = worker_new(worker->target, &worker->settings, worker->processor);
    reduce((struct reduction){&shortening, count_rules, try_without_rules});
    worker_free(shortening.worker);
    return shortening.crash->input.count < whole;
}

/* A program that turns its operations into a script prints that script between two marks. */
static char *script_of(const struct outcome *outcome) {
    AUTO_FREE char *output = read_tail(outcome->output[0], SCRIPT_SEARCHED);
    const char *start = strstr(output, SCRIPT_BEGINS), *end = start ? strstr(start, SCRIPT_ENDS) : NULL;
    return end ? strndup(start + strlen(SCRIPT_BEGINS), end - start - strlen(SCRIPT_BEGINS)) : NULL;
}

static const struct crash *find_crash(const struct crashes *crashes, const char *fingerprint) {
    for (size_t i = 0; i < crashes->count; i++)
        if (strcmp(crashes->items[i].fingerprint, fingerprint) == 0)
            return &crashes->items[i];
    return NULL;
}

/* Shortening replaces the outcome, so it is only for failures that are quick and sure to come again, and that
 * the input's rules have caused. */
void keep_crash(struct crashes *crashes, struct worker *worker, struct limits limits,
                struct outcome *outcome) {
    const struct gs_plan *plan = &outcome->channel->plan;
    struct finding finding = finding_identify(outcome);
    bool repeatable =
        outcome_complete(outcome) && !outcome->channel->tally.outside && !worker->settings.real_time;
    pthread_mutex_lock(&crashes->lock);
    if (!find_crash(crashes, finding.fingerprint) &&
        !finding_is_listed(&finding, &crashes->search->ignored)) {
        struct crash crash = {.fingerprint = copy_text(finding.fingerprint), .input = plan->input};
        struct shortening shortening = {crashes->search, worker, limits, &crash, plan->data, 0};
        crash.input.count = crash.input.count < GS_MAX_RULES ? crash.input.count : GS_MAX_RULES;
        crash.is_beyond_rules = plan->strategy != GS_STRATEGY_FUZZ;
        if (repeatable && !crash.is_beyond_rules && crash.input.count > 1 && shorten(shortening) &&
            !interrupted)
            *outcome = run_input(&shortening, &crash.input);
        crash.script = script_of(outcome);
        *APPEND(crashes->items, crashes->count) = crash;
    }
    pthread_mutex_unlock(&crashes->lock);
    finding_free(&finding);
}

/* A harness's input is only its data, so that plain Atheris takes it too. For any other program, no input is
 * better than one that does not repeat the failure. */
static void save_input(const struct crash *crash, bool is_of_harness, struct finding *finding) {
    struct problem problem = {0};
    struct replay replay;
    struct gs_input input = crash->input;
    bool is_read = replay_read(finding->replay, &replay, &problem);
    struct schedule schedule = replay_schedule(&replay, false);
    if (is_read && is_of_harness) {
        AUTO_FREE struct gs_data *data = allocate(sizeof *data);
        data_get(replay.plan.data, data);
        finding->input_file = save_beside_replay(finding, ".input", data->bytes, data->size);
    } else if (!crash->is_beyond_rules || (is_read && pack_schedule(&schedule, &input))) {
        finding->input_file =
            save_beside_replay(finding, ".input", input.rules, input.count * sizeof *input.rules);
    }
    schedule_free(&schedule);
    replay_free(&replay);
    free(problem.message);
}

void save_crashes(struct crashes *crashes, bool are_of_harness, struct target_result *result) {
    static const struct crash unstressed; /* the first run is the campaign's own, and has the empty input */
    for (struct finding *finding = result->findings; finding < result->findings + result->finding_count;
         finding++) {
        const struct crash *crash = find_crash(crashes, finding->fingerprint);
        if (!finding->replay)
            continue;
        save_input(crash ? crash : &unstressed, are_of_harness, finding);
        if (!crash || !crash->script)
            continue;
        finding->script_text = copy_text(crash->script);
        finding->script = save_beside_replay(finding, ".py", crash->script, strlen(crash->script));
    }
    for (size_t i = 0; i < crashes->count; i++) {
        free(crashes->items[i].fingerprint);
        free(crashes->items[i].script);
    }
    free(crashes->items);
    free(crashes);
}
