/* When profiles are made, how many tries follow each run, and which of their failures are believed. */
#include "search/native.h"

#include "search/candidates.h"

#include <pthread.h>
#include <stdlib.h>

/* Where run 1 saw no two threads in native code at once, a profile is only a check on that. */
#define FIRST_UNLIKELY_PROFILE 256
#define PROMISING_WEIGHT (TOP_WEIGHT / 16)
/* While no conflict is promising, the first so many profiles come in a row, and each later one at so many
 * times the number of the last. Otherwise the gap between two is this share of the runs since the first. */
#define EAGER_PROFILES 2
#define RARE_GROWTH 2
#define USUAL_GROWTH 0.4
#define MOST_SLOW_PROFILES 2
/* Tries for each ordinary run: as many as the best candidate's priority is times this, within these bounds.
 */
#define TRIES_PER_PRIORITY (32 / TOP_WEIGHT)
#define UNPROMISING_PARTS 8 /* While no candidate is promising, only one in so many of those is made. */
#define MOST_TRIES 4.0
#define FEWEST_TRIES (1.0 / 32)
#define ATTEMPTS_WITH_OUTSIDE \
    3                  /* to repeat a failure whose run waited for something that we do not control */
#define TRIES_STREAM 8 /* keeps the numbers that tries draw apart from those of the ordinary run */
#define FIRST_TIMEOUT_PARTS 4

struct native_search {
    const struct search *search;
    pthread_mutex_t lock; /* guards all below, and is held while a profile is made */
    struct pool pool;
    uint64_t planned; /* Tries are planned for all numbers up to this one. */
    uint64_t next_profile, profiles, slow_profiles;
    double credit; /* the fraction of a try that is left over */
    struct native_try *waiting;
    size_t waiting_count;
    struct target_result tally; /* only its notes and its count of native runs are used */
};

struct native_search *native_search_new(const struct search *search, const struct outcome *first) {
    const struct gs_channel *channel = first->channel;
    if (search->native_races == NATIVE_RACES_OFF || search->mode == MODE_CHAOS || !search->settings.max_stall)
        return NULL;
    bool is_likely = channel->tally.choices && (channel->free_threaded || !*channel->python_version ||
                                                channel->profile.has_native_overlap);
    struct native_search *native = allocate(sizeof *native);
    *native = (struct native_search){.search = search,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .next_profile = is_likely ? OPENING_RUNS + 1 : FIRST_UNLIKELY_PROFILE};
    return native;
}

static void take_notes(struct native_search *native, const struct gs_channel *channel) {
    const struct gs_note_record *note;
    FOR_EACH_RECORD (note, channel, GS_REC_NOTE)
        if (note->kind == GS_NOTE_UNSEARCHED)
            add_note(&native->tally, note->kind, "%s", log_text(channel, note->text));
}

static bool has_promise(const struct pool *pool) {
    for (size_t i = 0; i < pool->count; i++)
        if (pool->candidates[i].weight >= PROMISING_WEIGHT)
            return true;
    return false;
}

static uint64_t next_profile_after(const struct native_search *native, uint64_t number) {
    if (native->slow_profiles >= MOST_SLOW_PROFILES)
        return UINT64_MAX;
    if (!has_promise(&native->pool))
        return native->profiles < EAGER_PROFILES && number < FIRST_UNLIKELY_PROFILE ? number + 1
                                                                                    : number * RARE_GROWTH;
    return number + 1 + (uint64_t)((double)(number - OPENING_RUNS) * USUAL_GROWTH);
}

/* A profile is an ordinary run made again in translated code, or every other time one that keeps its threads
 * abreast. If it fails, that is for the ordinary run to show. Returns false if it was cancelled. */
static bool make_profile(struct native_search *native, struct worker *worker, uint64_t number,
                         const struct gs_plan *latest) {
    struct schedule schedule = plan_run(native->search, number);
    if (native->profiles % 2 == 0)
        schedule.plan.strategy = GS_STRATEGY_ABREAST;
    /* Most of a fuzzer's inputs force little, so only what the input tells the program to do is taken from
     * it. */
    if (latest->strategy == GS_STRATEGY_FUZZ) {
        schedule.plan.input = latest->input;
        schedule.plan.entropy = latest->entropy;
    }
    schedule.plan.observe = true;
    if (native->search->finalize != FINALIZE_ALWAYS && schedule.plan.finalize == GS_FINALIZE_ALWAYS)
        schedule.plan.finalize = GS_FINALIZE_IF_THREADS_REMAIN;
    struct outcome outcome = worker_run(worker, &schedule, native->search->limits);
    schedule_free(&schedule);
    if (outcome.ending == ENDED_CANCELLED)
        return false;
    take_notes(native, outcome.channel);
    /* How far a run that was cut short has got is a matter of the real clock. */
    if (outcome.ending == ENDED_BY_ITSELF || outcome.ending == ENDED_STUCK)
        pool_add_profile(&native->pool, &outcome);
    else if (++native->slow_profiles == MOST_SLOW_PROFILES)
        add_note(&native->tally, GS_NOTE_UNSEARCHED,
                 "Races inside native code were searched little or not at all, because the runs that log "
                 "accesses went past the limit on time or memory.");
    worker_drop_accesses(worker);
    native->profiles++;
    native->next_profile = next_profile_after(native, number);
    return true;
}

/* Other shards' tries are chosen too, since each changes which candidate comes next. */
static void plan_tries(struct native_search *native, uint64_t number, bool is_fuzzing) {
    const struct search *search = native->search;
    /* What a try finds has no input that repeats it, so a fuzzer gets tries only where they are promising. */
    if (is_fuzzing && !has_promise(&native->pool))
        return;
    uint64_t seed = gs_mix(gs_mix(search->seed, number), TRIES_STREAM);
    double priority;
    struct candidate *candidate = best_candidate(&native->pool, seed, &priority);
    double share = priority * TRIES_PER_PRIORITY / (has_promise(&native->pool) ? 1 : UNPROMISING_PARTS);
    if (candidate)
        native->credit += share > MOST_TRIES ? MOST_TRIES : share < FEWEST_TRIES ? FEWEST_TRIES : share;
    while (candidate && native->credit >= 1) {
        native->credit--;
        candidate->tries++;
        native->pool.candidates[candidate->eldest].library_tries++;
        seed = gs_mix(seed, 1);
        if ((number - 1) % search->shards == search->shard)
            *APPEND(native->waiting, native->waiting_count) =
                (struct native_try){number, candidate - native->pool.candidates,
                                    plan_try(&native->pool, candidate, seed, search->settings.max_stall)};
        candidate = best_candidate(&native->pool, seed, &priority);
    }
}

static bool plan_up_to(struct native_search *native, struct worker *worker, uint64_t last,
                       const struct gs_plan *latest) {
    for (; native->planned < last; native->planned++) {
        uint64_t number = native->planned + 1;
        if (number == native->next_profile && !make_profile(native, worker, number, latest))
            return false;
        plan_tries(native, number, latest->strategy == GS_STRATEGY_FUZZ);
    }
    return true;
}

bool take_native_try(struct native_search *native, struct worker *worker, uint64_t number,
                     const struct gs_plan *latest, struct native_try *next) {
    size_t i = 0;
    pthread_mutex_lock(&native->lock);
    bool is_planned = plan_up_to(native, worker, number, latest);
    while (i < native->waiting_count && native->waiting[i].number != number)
        i++;
    bool found = is_planned && i < native->waiting_count;
    if (found) {
        *next = native->waiting[i];
        for (native->waiting_count--; i < native->waiting_count; i++)
            native->waiting[i] = native->waiting[i + 1];
    }
    pthread_mutex_unlock(&native->lock);
    return found;
}

static bool fails_again(struct worker *worker, const struct schedule *schedule, struct limits limits,
                        struct outcome *outcome) {
    unsigned attempts =
        outcome->channel->tally.outside || worker->settings.real_time ? ATTEMPTS_WITH_OUTSIDE : 1;
    do
        *outcome = worker_run(worker, schedule, limits);
    while (!outcome_failed(outcome) && --attempts);
    return outcome_failed(outcome);
}

/* A breakpoint changes a byte of the program's code, which a program can notice. So a failure counts only if
 * it comes with no breakpoint at all, or if it needs the threads to be stopped and not just the breakpoints.
 */
static bool is_programs_own(struct native_search *native, struct worker *worker, struct schedule *made,
                            struct outcome *outcome) {
    struct limits limits = native->search->limits;
    bool was_slow = outcome->ending == ENDED_TIMEOUT;
    if (schedule_has_stop(made)) {
        made->plan.idle_stops = true;
        *outcome = worker_run(worker, made, limits);
        made->plan.idle_stops = false;
        if (!outcome_failed(outcome))
            return fails_again(worker, made, limits, outcome);
    }
    size_t kept = 0;
    for (size_t i = 0; i < made->count; i++)
        if (made->overrides[i].action != GS_STOP)
            made->overrides[kept++] = made->overrides[i];
    made->count = kept;
    if (fails_again(worker, made, limits, outcome) || outcome->ending == ENDED_CANCELLED || was_slow)
        return outcome_failed(outcome);
    pthread_mutex_lock(&native->lock);
    add_note(
        &native->tally, GS_NOTE_DISMISSED,
        "A run with a breakpoint in the program's code failed, but that is not counted: the failure does not "
        "depend on where threads are stopped, and does not come without the breakpoint. The program may be "
        "checking its own code.");
    pthread_mutex_unlock(&native->lock);
    return false;
}

bool make_native_try(struct native_search *native, struct worker *worker, struct native_try *next,
                     struct outcome *outcome) {
    /* A failure is made again anyway, and a hang should cost the whole timeout only once. */
    struct limits limits = native->search->limits;
    limits.timeout /= FIRST_TIMEOUT_PARTS;
    *outcome = worker_run(worker, &next->schedule, limits);
    schedule_free(&next->schedule);
    struct schedule made = schedule_of(outcome);
    pthread_mutex_lock(&native->lock);
    native->tally.native_runs += outcome->ending != ENDED_CANCELLED;
    native->pool.candidates[next->candidate].was_reached |= schedule_has_stop(&made);
    take_notes(native, outcome->channel);
    pthread_mutex_unlock(&native->lock);
    bool failed = outcome_failed(outcome) && is_programs_own(native, worker, &made, outcome);
    schedule_free(&made);
    return failed;
}

void native_search_conclude(struct native_search *native, struct target_result *result) {
    if (!native)
        return;
    result->native_runs = native->tally.native_runs;
    result->native_conflicts = native->pool.count;
    result->native_conflicts_tried = 0;
    for (size_t i = 0; i < native->pool.count; i++)
        result->native_conflicts_tried += native->pool.candidates[i].was_reached;
    for (size_t i = 0; i < native->tally.note_count; i++)
        add_note(result, native->tally.notes[i].kind, "%s", native->tally.notes[i].summary);
    for (size_t i = 0; i < native->waiting_count; i++)
        schedule_free(&native->waiting[i].schedule);
    free(native->waiting);
    target_result_free(&native->tally);
    pool_free(&native->pool);
    free(native);
}
