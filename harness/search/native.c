/* Makes the profiles and the tries when they are due, and decides which of their failures are believed. */
#include "search/native.h"

#include "search/native_share.h"

#include <pthread.h>
#include <stdlib.h>

#define MOST_SLOW_PROFILES 2
/* to repeat a failure whose run waited for something that we do not control */
#define ATTEMPTS_WITH_OUTSIDE 3
#define TRIES_STREAM 8 /* keeps the numbers that tries draw apart from those of the ordinary run */
#define FIRST_TIMEOUT_PARTS 4
#define EXIT_PROFILE_EVERY 5
/* A short program's profile is given up after so many seconds without a step. */
#define SHORTEST_STILLNESS 1.0
/* A profile that has hung is tried at so many times its number, since a hang is slow. */
#define HANG_DELAY 4

struct native_search {
    const struct search *search;
    pthread_mutex_t lock; /* guards all below, and is held while a profile is made */
    struct pool pool;
    uint64_t planned; /* Tries are planned for all numbers up to this one. */
    uint64_t next_profile, slow_profiles;
    double longest_stillness; /* of a profile */
    struct native_share share;
    double credit; /* the fraction of a try that is left over */
    struct native_try *waiting;
    size_t waiting_count;
    struct target_result tally; /* only its notes and its count of native runs are used */
};

struct native_search *native_search_new(const struct search *search, const struct outcome *first) {
    if (!GS_OBSERVES_ACCESSES || !wants_native_races(search))
        return NULL;
    struct native_search *native = allocate(sizeof *native);
    *native = (struct native_search){.search = search,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .pool.is_for_extensions = search->is_for_extensions,
                                     .share = native_share_of(search, first->channel)};
    native->next_profile = native->share.first_profile;
    double slowest = SLOWDOWN_ALLOWED * first->seconds;
    native->longest_stillness = slowest > SHORTEST_STILLNESS ? slowest : SHORTEST_STILLNESS;
    return native;
}

static void take_notes(struct native_search *native, const struct gs_channel *channel) {
    const struct gs_note_record *note;
    FOR_EACH_RECORD (note, channel, GS_REC_NOTE)
        if (note->kind == GS_NOTE_UNSEARCHED)
            add_note(&native->tally, note->kind, "%s", log_text(channel, note->text));
}

static bool is_in_shard(const struct search *search, uint64_t number) {
    return (number - 1) % search->shards == search->shard;
}

/* Only a failure of the program's real code counts, so a failed profile's schedule becomes a try. */
static void try_failed_profile(struct native_search *native, const struct outcome *outcome, uint64_t number) {
    number *= outcome->ending == ENDED_TIMEOUT ? HANG_DELAY : 1;
    if (is_in_shard(native->search, number))
        *APPEND(native->waiting, native->waiting_count) =
            (struct native_try){.number = number, .schedule = schedule_of(outcome)};
}

/* A profile's tries end as it did, and exit may take far longer than all the rest. So even with a daemon
 * thread alive, few profiles go through it. */
static enum gs_finalize finalize_of_profile(const struct native_search *native) {
    enum finalize_choice choice = native->search->finalize;
    if (choice == FINALIZE_ALWAYS)
        return GS_FINALIZE_ALWAYS;
    bool may_exit = choice != FINALIZE_NEVER && (native->share.profiles + 1) % EXIT_PROFILE_EVERY == 0;
    return may_exit ? GS_FINALIZE_IF_THREADS_REMAIN : GS_FINALIZE_NEVER;
}

/* A profile is an ordinary run made again in translated code, or every other time one that keeps its threads
 * abreast. Returns false if it was cancelled. */
static bool make_profile(struct native_search *native, struct worker *worker, uint64_t number,
                         const struct gs_plan *latest) {
    struct schedule schedule = plan_run(native->search, number);
    if (native->share.profiles % 2 == 0 || schedule.plan.strategy == GS_STRATEGY_LINGER)
        schedule.plan.strategy = GS_STRATEGY_ABREAST;
    /* Most of a fuzzer's inputs force little, so only what the input tells the program to do is taken from
     * it. */
    if (latest->feeds_back) {
        schedule.plan.data = data_copy(latest->data);
        schedule.plan.input = latest->input;
        schedule.plan.entropy = latest->entropy;
    }
    schedule.plan.observe = true;
    schedule.plan.finalize = finalize_of_profile(native);
    worker->longest_stillness = native->longest_stillness;
    struct outcome outcome = worker_run(worker, &schedule, native->search->limits);
    worker->longest_stillness = 0;
    bool is_abreast = schedule.plan.strategy == GS_STRATEGY_ABREAST;
    schedule_free(&schedule);
    if (outcome.ending == ENDED_CANCELLED)
        return false;
    take_notes(native, outcome.channel);
    if (outcome_failed(&outcome) && is_abreast) /* Any other fails as its ordinary run does. */
        try_failed_profile(native, &outcome, number);
    if (outcome_complete(&outcome))
        pool_add_profile(&native->pool, &outcome);
    else if (++native->slow_profiles == MOST_SLOW_PROFILES)
        add_note(&native->tally, GS_NOTE_UNSEARCHED,
                 "Races inside native code were searched little or not at all, because the runs that log "
                 "accesses went past the limit on time or memory.");
    worker_drop_accesses(worker);
    share_after_profile(&native->share, &native->pool);
    native->next_profile =
        native->slow_profiles < MOST_SLOW_PROFILES ? next_profile_after(&native->share, number) : UINT64_MAX;
    return true;
}

/* Other shards' tries are chosen too, since each changes which candidate comes next. */
static void plan_tries(struct native_search *native, uint64_t number, bool is_fuzzing) {
    const struct search *search = native->search;
    /* A fuzzer learns nothing from a try, so it gets tries only where they are promising. */
    if (is_fuzzing && !native->share.promising)
        return;
    uint64_t seed = gs_mix(gs_mix(search->seed, number), TRIES_STREAM);
    double priority;
    struct candidate *candidate = best_candidate(&native->pool, seed, &priority);
    if (candidate)
        native->credit += tries_after_run(&native->share, number, priority);
    while (candidate && native->credit >= 1) {
        native->credit--;
        candidate->tries++;
        native->pool.candidates[candidate->eldest].library_tries++;
        seed = gs_mix(seed, 1);
        if (is_in_shard(search, number))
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
        plan_tries(native, number, latest->feeds_back);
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
    *outcome = make_search_run(native->search, worker, &next->schedule, limits);
    schedule_free(&next->schedule);
    struct schedule made = schedule_of(outcome);
    pthread_mutex_lock(&native->lock);
    native->tally.native_runs += outcome->ending != ENDED_CANCELLED;
    if (schedule_has_stop(&made))
        native->pool.candidates[next->candidate].was_reached = true;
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
