/* From a failure that the search met to a replay file. The shrunk schedule runs in a new process with no
 * fork, which exposes anything that the snapshot caused, and gives the trace for the story. The file that
 * comes of it is then read back and followed in another new process, from a fork. */
#include "campaign/campaign.h"

#include <stdlib.h>
#include <string.h>

#define ATTEMPTS_WITH_OUTSIDE 10 /* for a run that waits on child processes or sockets */
#define CHAOS_TRIES 200
#define CHAOS_SECONDS 2.0

#define CHAOS_EXPECTED_HITS 8 /* a replay tries until it should have failed this often */
#define SHRINK_SLOWDOWN 10

void count_forced_events(const struct schedule *schedule, struct finding *finding) {
    finding->preemptions = finding->collections = 0;
    for (size_t i = 0; i < schedule->count; i++) {
        finding->preemptions +=
            schedule->overrides[i].action == GS_SWITCH || schedule->overrides[i].action == GS_STALL;
        finding->collections += schedule->overrides[i].action == GS_COLLECT;
    }
}

static struct replay replay_of(const struct worker *worker, const struct outcome *outcome,
                               struct limits limits, const struct finding *finding) {
    const struct gs_channel *channel = outcome->channel;
    struct schedule made = schedule_of(outcome);
    struct replay replay = {
        .spec = spec_copy(&worker->target->spec),
        .settings = worker->settings,
        .plan = made.plan,
        .limits = limits,
        .signature = copy_text(finding->signature),
        .fingerprint = copy_text(finding->fingerprint),
        .summary = copy_text(finding->headline),
        .python_version = format("%.*s", (int)sizeof channel->python_version, channel->python_version),
        .attempts = channel->tally.outside || worker->settings.real_time ? ATTEMPTS_WITH_OUTSIDE : 1};
    strings_free(&replay.spec.order);
    strings_add_all(&replay.spec.order, &worker->order);
    replay.plan.watched_free = finding->free_serial;
    replay_take_entries(&replay, outcome);
    schedule_free(&made);
    return replay;
}

static void explain(struct finding *finding, const struct outcome *outcome) {
    struct finding explained = finding_explain(outcome);
    explained.first_run = finding->first_run;
    explained.first_seconds = finding->first_seconds;
    explained.count = finding->count;
    explained.ignored = finding->ignored;
    finding_free(finding);
    *finding = explained;
}

struct failure failure_from(const struct worker *worker, const struct outcome *outcome, struct limits limits,
                            struct finding finding) {
    struct failure failure = {.finding = finding,
                              .replay = replay_of(worker, outcome, limits, &finding),
                              .seconds = outcome->seconds,
                              .at_limit =
                                  outcome->ending != ENDED_BY_ITSELF && outcome->ending != ENDED_STUCK};
    /* It may never come again, so keep what can be said of it now. */
    if (worker->settings.chaos || failure.replay.attempts > 1 || failure.at_limit)
        explain(&failure.finding, outcome);
    return failure;
}

/* For runs that are only to repeat a failure which did not take long. */
static struct limits brisk_limits(const struct failure *failure) {
    struct limits limits = failure->replay.limits;
    limits.timeout = failure->at_limit ? limits.timeout : 0.5 + SHRINK_SLOWDOWN * failure->seconds;
    return limits;
}

static void measure_rate(struct failure *failure, struct worker *worker) {
    struct finding *finding = &failure->finding;
    struct schedule schedule = {.plan = failure->replay.plan};
    double deadline = seconds_now() + CHAOS_SECONDS;
    worker_stop(worker);
    do {
        struct outcome outcome = worker_run(worker, &schedule, brisk_limits(failure));
        finding->chaos_tries++;
        finding->chaos_hits += fails_with(&outcome, finding->signature);
    } while (finding->chaos_tries < CHAOS_TRIES &&
             seconds_now() < deadline + (finding->chaos_hits ? 0 : CHAOS_SECONDS) && !interrupted);
    unsigned attempts =
        CHAOS_EXPECTED_HITS * finding->chaos_tries / (finding->chaos_hits ? finding->chaos_hits : 1);
    failure->replay.attempts = attempts + CHAOS_TRIES;
    finding->confirmed = finding->chaos_hits > 0;
    finding->unstressed = schedule.plan.strategy == GS_STRATEGY_GIVEN;
}

static bool repeats(struct worker *worker, const struct schedule *schedule, const struct replay *replay,
                    struct limits limits, struct outcome *outcome) {
    for (unsigned attempt = 0; attempt < replay->attempts && !interrupted; attempt++) {
        *outcome = worker_run(worker, schedule, limits);
        if (fails_with(outcome, replay->signature))
            return true;
    }
    return false;
}

static bool repeats_traced(struct failure *failure, struct worker *tracer, struct schedule schedule) {
    struct replay *replay = &failure->replay;
    struct limits limits = limits_when_traced(replay->limits, replay->signature);
    struct outcome outcome;
    if (!repeats(tracer, &schedule, replay, limits, &outcome))
        return false;
    /* Which free it was is known only afterwards, and its stack is worth another run. */
    const struct gs_failure_record *record = log_failure(&outcome);
    if (record && record->free_serial != schedule.plan.watched_free) {
        schedule.plan.watched_free = record->free_serial;
        if (!repeats(tracer, &schedule, replay, limits, &outcome))
            return false;
    }
    explain(&failure->finding, &outcome);
    struct replay traced = replay_of(tracer, &outcome, replay->limits, &failure->finding);
    replay_free(replay);
    *replay = traced;
    retrace_the_end(&failure->finding, tracer, schedule, limits);
    return true;
}

static bool file_repeats(const char *path, struct worker *fresh) {
    struct problem problem = {0};
    struct replay replay;
    struct outcome outcome;
    bool read = replay_read(path, &replay, &problem);
    struct schedule schedule = replay_schedule(&replay, true);
    bool repeated = read && repeats(fresh, &schedule, &replay, replay.limits, &outcome);
    schedule_free(&schedule);
    replay_free(&replay);
    free(problem.message);
    return repeated;
}

/* A hang is a run that took too long, which a busy machine can cause as well as a bug. */
static bool was_only_slow(const struct failure *failure, struct worker *worker,
                          const struct schedule *schedule) {
    if (!failure->at_limit || failure->finding.first_run == 1 || interrupted)
        return false;
    struct outcome outcome = worker_run(worker, schedule, failure->replay.limits);
    return outcome.ending == ENDED_BY_ITSELF && !outcome_failed(&outcome);
}

static bool settle_controlled(struct failure *failure, struct worker *worker, const char *out) {
    struct finding *finding = &failure->finding;
    struct gs_settings traced = worker->settings;
    traced.cold = true;
    traced.trace = is_worth_tracing(finding->signature);
    struct worker *tracer = worker_new(worker->target, &traced, claim_processor(1));
    struct worker *fresh = worker_new(worker->target, &worker->settings, claim_processor(1));
    struct schedule whole = replay_schedule(&failure->replay, false),
                    small = replay_schedule(&failure->replay, false);
    struct limits brisk = brisk_limits(failure);
    struct outcome outcome;
    worker_launch(tracer);
    if (!failure->at_limit)
        shrink(worker, &small, finding->signature, brisk);
    worker_launch(fresh);

    bool repeated = repeats_traced(failure, tracer, small) ||
                    (small.count < whole.count && repeats_traced(failure, tracer, whole));
    /* Late runs share what their program did before its first thread, and may have spoilt it for each other.
     */
    bool real = repeated || (worker->settings.late ? interrupted : !was_only_slow(failure, worker, &whole));
    if (!repeated && !finding->output && repeats(worker, &whole, &failure->replay, brisk, &outcome))
        explain(finding, &outcome);
    if (real) {
        struct schedule saved = replay_schedule(&failure->replay, false);
        save_failure(failure, worker->target, out);
        count_forced_events(&saved, finding);
        finding->unstressed = !saved.count && !saved.plan.withhold;
        finding->confirmed =
            repeated && (failure->at_limit || !finding->replay || file_repeats(finding->replay, fresh));
        schedule_free(&saved);
    }
    schedule_free(&whole);
    schedule_free(&small);
    worker_free(tracer);
    worker_free(fresh);
    return real;
}

bool settle_failure(struct failure *failure, struct worker *worker, const char *out) {
    if (!worker->settings.chaos)
        return settle_controlled(failure, worker, out);
    measure_rate(failure, worker);
    save_failure(failure, worker->target, out);
    return true;
}
