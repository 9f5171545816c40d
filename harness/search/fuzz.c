/* Runs libFuzzer's inputs, and keeps for each distinct failure the shortest input found that causes it. */
#include "search/fuzz.h"
#include "verdict/reduce.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* An input names places in the code by hashes of Python strings. Those depend on the hash seed, which comes
 * from the entropy, so all runs have the same entropy and a corpus keeps its meaning. */
#define ENTROPY 1
#define SHORTENING_RUNS 200         /* for one input; the other jobs may have to wait meanwhile */
#define SCRIPT_SEARCHED (256 << 10) /* bytes from the end of the program's output */
#define SCRIPT_BEGINS "# gilstress: script begins\n"
#define SCRIPT_ENDS "# gilstress: script ends\n"

struct crash {
    char *fingerprint, *script;
    struct gs_input input;
    bool is_beyond_rules; /* A try or a packed schedule has caused it. */
};

struct fuzzer {
    const struct fuzz_settings *settings;
    const struct search *search;
    struct fuzz_link *links; /* one for each job, and used by that one alone */

    pthread_mutex_t lock; /* guards the crashes */
    struct crash *crashes;
    size_t crash_count;
};

/* Also clears the worker's feedback for the run. */
static struct schedule schedule_for(const struct fuzzer *fuzzer, struct worker *worker,
                                    const struct gs_input *input) {
    enum finalize_choice finalize = fuzzer->search->finalize;
    struct gs_plan plan = {.entropy = ENTROPY, .strategy = GS_STRATEGY_FUZZ, .input = *input};
    bool finalizes = finalize == FINALIZE_ALWAYS;
    for (const struct gs_rule *rule = input->rules; rule < input->rules + input->count; rule++) {
        finalizes |= rule->kind == GS_RULE_FINALIZE;
        plan.withhold |= rule->kind == GS_RULE_WITHHOLD;
        plan.scan_all |= rule->kind == GS_RULE_COLLECT && rule->argument == GS_FULL_COLLECTION;
    }
    plan.finalize = finalize == FINALIZE_NEVER ? GS_FINALIZE_NEVER
                    : finalizes                ? GS_FINALIZE_ALWAYS
                                               : GS_FINALIZE_IF_THREADS_REMAIN;
    memset(&worker->channel->feedback, 0, sizeof worker->channel->feedback);
    struct schedule schedule = {.plan = plan};
    unpack_schedule(&schedule);
    return schedule;
}

static struct outcome run_input(const struct fuzzer *fuzzer, struct worker *worker, struct limits limits,
                                const struct gs_input *input) {
    struct schedule schedule = schedule_for(fuzzer, worker, input);
    struct outcome outcome = worker_run(worker, &schedule, limits);
    schedule_free(&schedule);
    return outcome;
}

struct shortening {
    const struct fuzzer *fuzzer;
    struct worker *worker;
    struct limits limits;
    struct crash *crash;
    unsigned runs;
};

static size_t count_rules(const void *shortening) {
    return ((const struct shortening *)shortening)->crash->input.count;
}

static bool try_without_rules(void *data, size_t start, size_t end) {
    struct shortening *shortening = data;
    struct gs_input shorter = shortening->crash->input;
    memmove(&shorter.rules[start], &shorter.rules[end], (shorter.count - end) * sizeof *shorter.rules);
    shorter.count -= end - start;
    struct outcome outcome = run_input(shortening->fuzzer, shortening->worker, shortening->limits, &shorter);
    if (fails_with(&outcome, shortening->crash->fingerprint))
        shortening->crash->input = shorter;
    return outcome.ending != ENDED_TIMEOUT && ++shortening->runs < SHORTENING_RUNS && !interrupted;
}

/* Takes rules away while the failure stays, and returns whether any could go. It uses a process of its own,
 * so that the outcome in hand survives if the failure does not come again. */
static bool shorten(const struct fuzzer *fuzzer, const struct worker *worker, struct limits limits,
                    struct crash *crash) {
    struct shortening shortening = {fuzzer, worker_new(worker->target, &worker->settings, worker->processor),
                                    limits, crash, 0};
    uint32_t whole = crash->input.count;
    reduce((struct reduction){&shortening, count_rules, try_without_rules});
    worker_free(shortening.worker);
    return crash->input.count < whole;
}

/* A program that turns its operations into a script prints that script between two marks. */
static char *script_of(const struct outcome *outcome) {
    AUTO_FREE char *output = read_tail(outcome->output[0], SCRIPT_SEARCHED);
    const char *start = strstr(output, SCRIPT_BEGINS), *end = start ? strstr(start, SCRIPT_ENDS) : NULL;
    return end ? strndup(start + strlen(SCRIPT_BEGINS), end - start - strlen(SCRIPT_BEGINS)) : NULL;
}

static const struct crash *find_crash(const struct fuzzer *fuzzer, const char *fingerprint) {
    for (size_t i = 0; i < fuzzer->crash_count; i++)
        if (strcmp(fuzzer->crashes[i].fingerprint, fingerprint) == 0)
            return &fuzzer->crashes[i];
    return NULL;
}

/* Shortening replaces the outcome, so it is only for failures that are quick and sure to come again, and that
 * the input's rules have caused. */
static void keep_crash(struct fuzzer *fuzzer, struct worker *worker, struct limits limits,
                       const struct gs_input *input, struct outcome *outcome) {
    struct finding finding = finding_identify(outcome);
    bool repeatable = (outcome->ending == ENDED_BY_ITSELF || outcome->ending == ENDED_STUCK) &&
                      !outcome->channel->tally.outside && !worker->settings.real_time;
    pthread_mutex_lock(&fuzzer->lock);
    if (!find_crash(fuzzer, finding.fingerprint) && !finding_is_listed(&finding, &fuzzer->search->ignored)) {
        struct crash crash = {.fingerprint = copy_text(finding.fingerprint), .input = *input};
        crash.is_beyond_rules = outcome->channel->plan.strategy != GS_STRATEGY_FUZZ;
        if (repeatable && !crash.is_beyond_rules && input->count > 1 &&
            shorten(fuzzer, worker, limits, &crash) && !interrupted)
            *outcome = run_input(fuzzer, worker, limits, &crash.input);
        crash.script = script_of(outcome);
        *APPEND(fuzzer->crashes, fuzzer->crash_count) = crash;
    }
    pthread_mutex_unlock(&fuzzer->lock);
    finding_free(&finding);
}

static bool next(void *state, const struct search *search, struct run *run) {
    struct fuzzer *fuzzer = state;
    struct fuzz_link *link = &fuzzer->links[run->job];
    struct gs_input input;
    if (run->number == 1)
        return seeded_source.next(NULL, search, run);
    run->worker = run->workers[RUN_WHOLE];
    move_to_processor(run->worker->processor);
    if (link->socket < 0)
        link_start(link, fuzzer->settings->corpus, fuzzer->search, run->job);
    if (!link_receive(link, run->worker, &input))
        return false;
    run->schedule = schedule_for(fuzzer, run->worker, &input);
    return true;
}

static bool observe(void *state, const struct search *search, struct run *run, struct outcome *outcome) {
    struct fuzzer *fuzzer = state;
    struct gs_feedback *feedback = &run->worker->channel->feedback;
    if (run->number == 1)
        return false;
    /* libFuzzer gets no answer to a failing input unless the campaign goes on. If the campaign ends here,
     * libFuzzer takes the missing answer for a crash. */
    if (outcome_failed(outcome)) {
        keep_crash(fuzzer, run->worker, search->limits, &run->schedule.plan.input, outcome);
        return false;
    }
    feedback->forced = outcome->channel->made_count;
    feedback->blind = fuzzer->settings->blind;
    if (feedback->blind)
        memset(feedback->counters, 0, sizeof feedback->counters);
    link_answer(&fuzzer->links[run->job], feedback);
    return false;
}

static bool pack_replay(const char *path, struct gs_input *input) {
    struct problem problem = {0};
    struct replay replay;
    bool is_read = replay_read(path, &replay, &problem);
    struct schedule schedule = replay_schedule(&replay, false);
    bool is_packed = is_read && pack_schedule(&schedule, input);
    schedule_free(&schedule);
    replay_free(&replay);
    free(problem.message);
    return is_packed;
}

/* No input is better than one that does not repeat the failure. */
static void save_crash(const struct crash *crash, struct finding *finding) {
    struct gs_input input = crash->input;
    if (!crash->is_beyond_rules || pack_replay(finding->replay, &input))
        finding->input_file =
            save_beside_replay(finding, ".input", input.rules, input.count * sizeof *input.rules);
    if (!crash->script)
        return;
    finding->script_text = copy_text(crash->script);
    finding->script = save_beside_replay(finding, ".py", crash->script, strlen(crash->script));
}

void run_fuzz_campaign(struct target *target, const struct search *search,
                       const struct fuzz_settings *settings, struct target_result *result) {
    static const struct crash unstressed; /* the first run is the campaign's own, and has the empty input */
    struct search own = *search;
    struct fuzzer fuzzer = {.settings = settings,
                            .search = &own,
                            .links = allocate(search->jobs * sizeof *fuzzer.links),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    own.mode = MODE_CONTROLLED;
    own.settings.entropy = ENTROPY;
    if (own.finalize == FINALIZE_UNSTATED)
        own.finalize = target->finalize;
    for (unsigned job = 0; job < own.jobs; job++)
        fuzzer.links[job].socket = settings->corpus ? -1 : settings->link;

    run_campaign(
        target, &own,
        &(struct source){.state = &fuzzer, .next = next, .observe = observe, .allows_native_tries = true},
        result);
    for (unsigned job = 0; job < own.jobs; job++)
        link_finish(&fuzzer.links[job], &result->skipped);
    for (size_t i = 0; i < result->finding_count; i++) {
        const struct crash *crash = find_crash(&fuzzer, result->findings[i].fingerprint);
        if (result->findings[i].replay)
            save_crash(crash ? crash : &unstressed, &result->findings[i]);
    }
    for (size_t i = 0; i < fuzzer.crash_count; i++) {
        free(fuzzer.crashes[i].fingerprint);
        free(fuzzer.crashes[i].script);
    }
    free(fuzzer.crashes);
    free(fuzzer.links);
}
