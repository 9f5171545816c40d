/* The source of runs for `fuzz`. Once the corpus has been read, runs of the ordinary search take turns with
 * libFuzzer's inputs. They find the shallow bugs, and those that do something new become its seeds. */
#include "search/fuzz.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* After FIRST_ORDINARY runs in a row, every other run is an ordinary one until there have been EVEN_SHARE,
 * and then one in LATER_SHARE. */
#define FIRST_ORDINARY 8
#define EVEN_SHARE 64
#define LATER_SHARE 4

/* Each is used by one job alone. */
struct fuzz_job {
    struct fuzz_link link;
    struct gs_fuzz_request request;
    uint32_t data; /* the number of the request's data */
    /* What the last input that covered something new told the program to do. Ordinary runs tell it the same.
     */
    struct gs_input operations;
    uint32_t novel_data;
    bool has_threads;
    struct gs_input seed; /* that waits for the next answer */
    uint8_t covered[GS_COUNTERS];
    bool is_ordinary; /* of the run in hand */
    uint64_t ordinary_number;
};

struct fuzzer {
    const struct fuzz_settings *settings;
    struct target_result *result;
    struct fuzz_job *jobs;
    struct crashes *crashes;
    /* Every shard sets these up for itself, before its first job starts a libFuzzer. */
    struct worker *first_worker;
    pthread_mutex_t lock;
    struct corpus corpus;
    bool is_harness;
};

/* The number that run `number` has in the ordinary search, or 0 if it is libFuzzer's. A shard's runs are
 * counted apart, so that each shard has both kinds. */
static uint64_t ordinary_number_of(const struct fuzzer *fuzzer, const struct search *search,
                                   uint64_t number) {
    uint64_t nth = (number - 1) / search->shards + (search->shard > 0);
    uint64_t reading = fuzzer->corpus.input_count ? (fuzzer->corpus.input_count + 1) * search->jobs : 0,
             count;
    if (!fuzzer->settings->corpus || fuzzer->settings->blind || nth <= reading)
        return 0;
    nth -= reading;
    uint64_t end_of_even = 2 * EVEN_SHARE - FIRST_ORDINARY;
    if (nth <= FIRST_ORDINARY)
        count = nth;
    else if (nth <= end_of_even)
        count = nth % 2 ? 0 : (nth + FIRST_ORDINARY) / 2;
    else
        count = nth % LATER_SHARE ? 0 : EVEN_SHARE + (nth - end_of_even) / LATER_SHARE;
    return count ? 2 + (count - 1) * search->shards + search->shard : 0;
}

static void open_corpus(struct fuzzer *fuzzer, const struct target *target) {
    pthread_mutex_lock(&fuzzer->lock);
    if (fuzzer->first_worker) {
        fuzzer->is_harness = fuzzer->first_worker->channel->takes_data;
        fuzzer->first_worker = NULL;
        if (fuzzer->settings->corpus && !fuzzer->corpus.folder)
            fuzzer->corpus =
                corpus_open(fuzzer->settings->corpus, target, fuzzer->is_harness, fuzzer->result);
    }
    pthread_mutex_unlock(&fuzzer->lock);
}

static void plan_ordinary_run(struct fuzz_job *own, const struct search *search, struct run *run) {
    run->schedule = plan_run(search, own->ordinary_number);
    struct gs_plan *plan = &run->schedule.plan;
    plan->entropy = FUZZ_ENTROPY;
    plan->feeds_back = true;
    plan->input = own->operations;
    plan->data = own->novel_data;
    aim_run(search->aim, run->worker, own->ordinary_number, plan);
}

static bool next(void *state, const struct search *search, struct run *run) {
    struct fuzzer *fuzzer = state;
    struct fuzz_job *own = &fuzzer->jobs[run->job];
    run->worker = run->workers[RUN_WHOLE];
    if (run->number == 1) {
        fuzzer->first_worker = run->worker;
        run->schedule = plan_run(search, 1);
        run->schedule.plan.entropy = FUZZ_ENTROPY;
        return true;
    }
    open_corpus(fuzzer, run->worker->target);
    move_to_processor(run->worker->processor);
    uint64_t ordinary = ordinary_number_of(fuzzer, search, run->number);
    own->ordinary_number = ordinary ? ordinary : own->ordinary_number;
    /* The strategies have nothing to vary while a harness has shown no thread. */
    own->is_ordinary = ordinary && (!fuzzer->is_harness || own->has_threads);
    if (own->is_ordinary) {
        plan_ordinary_run(own, search, run);
    } else {
        own->link.takes_data = fuzzer->is_harness;
        if (own->link.socket < 0)
            link_start(&own->link, &fuzzer->corpus.arguments, search, run->job);
        if (!link_receive(&own->link, run->worker, &own->request))
            return false;
        own->data = fuzzer->is_harness ? data_put(own->data, &own->request.data) : 0;
        run->schedule = schedule_of_input(search, &own->request.input, own->data);
    }
    aim_list_spots(search->aim, own->ordinary_number, &run->worker->channel->watched);
    return true;
}

static bool covers_more(struct fuzz_job *own, const struct gs_feedback *feedback) {
    uint8_t news = 0;
    for (size_t i = 0; i < GS_COUNTERS; i++) {
        news |= feedback->counters[i] && !own->covered[i];
        own->covered[i] |= feedback->counters[i];
    }
    return news;
}

static void remember_input(struct fuzz_job *own, const struct gs_channel *channel) {
    const struct gs_input *input = &own->request.input;
    own->has_threads = true;
    own->operations.count = 0;
    for (uint32_t i = 0; i < input->count; i++)
        if (input->rules[i].kind == GS_RULE_OPERATION)
            own->operations.rules[own->operations.count++] = input->rules[i];
    if (channel->takes_data)
        own->novel_data = data_put(own->novel_data, &own->request.data);
}

/* A seed has no data, so a harness gets none. */
static void remember_seed(struct fuzz_job *own, const struct gs_channel *channel) {
    const struct gs_input *rules = &channel->feedback.seed;
    uint32_t count = rules->count;
    if (channel->takes_data || !count || count > GS_MAX_RULES - 2 ||
        count + own->operations.count > GS_MAX_RULES - 2)
        return;
    struct gs_input *seed = &own->seed;
    *seed = own->operations;
    memcpy(seed->rules + seed->count, rules->rules, count * sizeof *rules->rules);
    seed->count += count;
    if (channel->plan.finalize == GS_FINALIZE_ALWAYS)
        seed->rules[seed->count++] = (struct gs_rule){.kind = GS_RULE_FINALIZE};
    if (channel->plan.withhold)
        seed->rules[seed->count++] = (struct gs_rule){.kind = GS_RULE_WITHHOLD};
}

static bool observe(void *state, const struct search *search, struct run *run, struct outcome *outcome) {
    struct fuzzer *fuzzer = state;
    struct fuzz_job *own = &fuzzer->jobs[run->job];
    struct gs_channel *channel = run->worker->channel;
    struct gs_feedback *feedback = &channel->feedback;
    if (run->number == 1)
        return false;
    /* libFuzzer gets no answer to a failing input unless the campaign goes on. If the campaign ends here,
     * libFuzzer takes the missing answer for a crash. */
    if (outcome_failed(outcome)) {
        keep_crash(fuzzer->crashes, run->worker, search->limits, outcome);
        return false;
    }
    bool is_novel = covers_more(own, feedback);
    if (own->is_ordinary) {
        aim_observe(search->aim, outcome);
        if (is_novel)
            remember_seed(own, channel);
        return false;
    }
    if (is_novel && channel->tally.choices)
        remember_input(own, channel);
    feedback->seed = own->seed;
    own->seed.count = 0;
    feedback->forced = channel->made_count;
    feedback->blind = fuzzer->settings->blind;
    if (feedback->blind) {
        memset(feedback->counters, 0, sizeof feedback->counters);
        memset(feedback->comparisons, 0, sizeof feedback->comparisons);
    }
    link_answer(&own->link, feedback);
    return false;
}

void run_fuzz_campaign(struct target *target, const struct search *search,
                       const struct fuzz_settings *settings, struct target_result *result) {
    struct search own = *search;
    struct fuzzer fuzzer = {.settings = settings,
                            .result = result,
                            .jobs = allocate(search->jobs * sizeof *fuzzer.jobs),
                            .crashes = crashes_new(&own),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    own.mode = MODE_CONTROLLED;
    own.settings.entropy = FUZZ_ENTROPY;
    if (own.finalize == FINALIZE_UNSTATED)
        own.finalize = target->finalize;
    for (unsigned job = 0; job < own.jobs; job++)
        fuzzer.jobs[job].link.socket = settings->corpus ? -1 : settings->link;

    run_campaign(target, &own,
                 &(struct source){.state = &fuzzer,
                                  .next = next,
                                  .observe = observe,
                                  .allows_aim = true,
                                  .allows_native_tries = true},
                 result);
    for (unsigned job = 0; job < own.jobs; job++)
        link_finish(&fuzzer.jobs[job].link, &result->skipped);
    corpus_close(&fuzzer.corpus);
    save_crashes(fuzzer.crashes, fuzzer.is_harness, result);
    free(fuzzer.jobs);
}
