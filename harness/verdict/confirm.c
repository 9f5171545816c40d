/* From a failure that the search met to a replay file. The shrunk schedule runs in a new process with no
 * fork, which exposes anything that the snapshot caused, and gives the trace for the story. The file that
 * comes of it is then read back and followed in another new process, from a fork. In between, the
 * controls decide whether the failure is the program's at all. */
#include "verdict/verdict.h"

#include <stdlib.h>
#include <string.h>

#define ATTEMPTS_WITH_OUTSIDE 10 /* for a run that waits on child processes or sockets */
/* The rate of a failure in chaos mode is measured with this many runs or for CHAOS_SECONDS, whichever ends
 * first. The time is doubled while no run has failed. */
#define CHAOS_TRIES 200
#define CHAOS_SECONDS 2.0

#define BRIEF_EXPERIMENT 1.0  /* seconds */
#define CHAOS_EXPECTED_HITS 8 /* a replay tries until it should have failed this often */
/* A run that only repeats a failure gets this many times as long as the failure took, plus SHRINK_MARGIN
 * seconds. A trial that hangs then costs little. */
#define SHRINK_SLOWDOWN 10
#define SHRINK_MARGIN 0.5

void count_forced_events(const struct schedule *schedule, struct finding *finding) {
    finding->preemptions = finding->collections = 0;
    for (size_t i = 0; i < schedule->count; i++) {
        finding->preemptions +=
            schedule->overrides[i].action != GS_COLLECT && schedule->overrides[i].action != GS_CHECK;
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
        .attempts = channel->tally.outside || worker->settings.real_time || worker->settings.real_entropy
                        ? ATTEMPTS_WITH_OUTSIDE
                        : 1};
    strings_free(&replay.spec.order);
    strings_add_all(&replay.spec.order, &worker->order);
    replay.plan.watched_free = finding->free_serial;
    replay.plan.data = data_copy(made.plan.data);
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
    /* Keep the fingerprint under which the search has counted the failure. */
    free(explained.fingerprint);
    explained.fingerprint = copy_text(finding->fingerprint);
    finding_free(finding);
    *finding = explained;
}

struct failure failure_from(const struct worker *worker, const struct outcome *outcome, struct limits limits,
                            struct finding finding) {
    struct failure failure = {
        .finding = finding,
        .replay = replay_of(worker, outcome, limits, &finding),
        .seconds = outcome->seconds,
        .skipped = (double)outcome->channel->tally.skipped / 1e9,
        .timed_out = outcome->ending == ENDED_TIMEOUT,
        .was_cold = worker->settings.cold || (*outcome->channel->why_cold && !outcome->channel->is_spent) ||
                    !outcome->channel->started,
        .was_resumed = worker->prelude.checkpoint.count != 0,
        .drew_entropy = outcome->channel->drew_entropy,
        .may_be_race_in_set_up = !outcome->channel->started && outcome->channel->tally.threads,
        .traits = traits_of(outcome),
        .at_limit = !outcome_complete(outcome)};
    /* Such a failure may never come again, so it is explained now from this run. */
    if (worker->settings.chaos || failure.replay.attempts > 1 || failure.at_limit)
        explain(&failure.finding, outcome);
    return failure;
}

struct limits limits_to_repeat(struct limits limits, double seconds) {
    limits.timeout = SHRINK_MARGIN + SHRINK_SLOWDOWN * seconds;
    return limits;
}

static struct limits short_limits(const struct failure *failure) {
    struct limits limits = failure->replay.limits;
    return failure->at_limit ? limits : limits_to_repeat(limits, failure->seconds);
}

static void measure_rate(struct failure *failure, struct worker *worker) {
    struct finding *finding = &failure->finding;
    struct schedule schedule = {.plan = failure->replay.plan};
    double deadline = seconds_now() + CHAOS_SECONDS;
    worker_stop(worker);
    do {
        struct outcome outcome = worker_run(worker, &schedule, short_limits(failure));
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
    /* Only after a run do we know which free made the object invalid. Another run records the stack of that
     * free. */
    const struct gs_failure_record *record = log_failure(&outcome);
    if (record && record->free_serial != schedule.plan.watched_free) {
        schedule.plan.watched_free = record->free_serial;
        if (!repeats(tracer, &schedule, replay, limits, &outcome))
            return false;
    }
    explain(&failure->finding, &outcome);
    struct replay traced = replay_of(tracer, &outcome, replay->limits, &failure->finding);
    traced.settings = replay->settings;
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

static void save_controlled(struct failure *failure, const struct control *control) {
    struct schedule saved = replay_schedule(&failure->replay, false);
    save_failure(failure, control->worker->target, control->circumstances->out);
    count_forced_events(&saved, &failure->finding);
    failure->finding.unstressed = !saved.count && !saved.plan.withhold;
    schedule_free(&saved);
}

/* A hang is neither shrunk nor traced. Its control is the new process that confirms it. */
static enum ruling settle_hang(const struct control *control) {
    enum ruling ruling = interrupted ? FAILURE_STANDS : control_hang(control);
    if (ruling == FAILURE_STANDS)
        save_controlled(control->failure, control);
    return ruling;
}

/* Empties the schedule if the failure comes without it. */
static bool try_unstressed(const struct failure *failure, struct worker *worker, struct schedule *schedule) {
    struct schedule empty = {.plan = schedule->plan};
    empty.plan.withhold = false;
    if (schedule->count || schedule->plan.withhold) {
        struct outcome outcome = worker_run(worker, &empty, short_limits(failure));
        if (!fails_with(&outcome, failure->finding.fingerprint))
            return false;
    }
    schedule_free(schedule);
    *schedule = empty;
    return true;
}

static enum ruling settle_unrepeated(const struct control *control, const struct schedule *whole) {
    struct failure *failure = control->failure;
    struct outcome outcome;
    if (failure->at_limit && failure->finding.first_run > 1) {
        outcome = worker_run(control->worker, whole, failure->replay.limits);
        if (outcome.ending == ENDED_BY_ITSELF && !outcome_failed(&outcome))
            return FAILURE_WAS_SLOW_RUN;
    }
    enum ruling ruling = control_unrepeated(control);
    if (ruling == FAILURE_STANDS && !failure->finding.output &&
        repeats(control->worker, whole, &failure->replay, short_limits(failure), &outcome))
        explain(&failure->finding, &outcome);
    return ruling;
}

/* Whether a stop makes a new process fail too, though not in the same way. The failure is then explained from
 * the run that had it. */
static bool fails_otherwise(const struct control *control, struct worker *tracer,
                            const struct schedule *small) {
    struct failure *failure = control->failure;
    if (!schedule_has_stop(small))
        return false;
    struct outcome outcome = worker_run(tracer, small, failure->replay.limits);
    if (!outcome_failed(&outcome))
        return false;
    if (repeats(control->worker, small, &failure->replay, short_limits(failure), &outcome))
        explain(&failure->finding, &outcome);
    return true;
}

static struct limits limits_to_explain(const struct control *control) {
    struct limits limits = short_limits(control->failure);
    if (control->circumstances->is_in_audit && limits.timeout > BRIEF_EXPERIMENT)
        limits.timeout = BRIEF_EXPERIMENT;
    return limits;
}

static enum ruling settle_controlled(struct control control) {
    struct failure *failure = control.failure;
    struct finding *finding = &failure->finding;
    struct worker *worker = control.worker;
    const struct schedule *whole = control.schedule;
    struct gs_settings traced = worker->settings;
    traced.cold = true;
    traced.trace = is_worth_tracing(finding->signature);
    struct worker *tracer = worker_new(worker->target, &traced, claim_processor(1));
    struct worker *fresh = worker_new(worker->target, &worker->settings, claim_processor(1));
    struct schedule small = replay_schedule(&failure->replay, false);
    /* The two new processes set themselves up while we shrink. But a failure that comes with nothing forced
     * may be caused by the files of other runs. In that case each process starts only when the one before it
     * has ended. */
    struct worker *quickest = control.circumstances->resumed ? control.circumstances->resumed : worker;
    if (!failure->at_limit && !try_unstressed(failure, quickest, &small)) {
        worker_launch(tracer);
        shrink(quickest, &small, finding->fingerprint, short_limits(failure));
        worker_launch(fresh);
    }
    control.schedule = &small;
    bool repeated = repeats_traced(failure, tracer, small);
    if (!repeated && small.count < whole->count && (repeated = repeats_traced(failure, tracer, *whole)))
        control.schedule = whole;
    bool can_wait = control.circumstances->can_wait && schedule_has_stop(&small);
    enum ruling ruling = interrupted                                 ? FAILURE_STANDS
                         : repeated                                  ? control_repeated(&control)
                         : can_wait                                  ? FAILURE_IS_UNSTEADY
                         : fails_otherwise(&control, tracer, &small) ? FAILURE_STANDS
                                                                     : settle_unrepeated(&control, whole);
    if (ruling == FAILURE_STANDS) {
        if (repeated && !failure->at_limit && needs_experiments(finding)) {
            if (control.circumstances->progress)
                control.circumstances->progress(control.circumstances->listener, "explaining");
            explain_race(finding, worker, control.schedule, limits_to_explain(&control), failure->traits);
        }
        test_suspected_timeout(finding, worker, *control.schedule, short_limits(failure));
        save_controlled(failure, &control);
        finding->confirmed =
            repeated && (failure->at_limit || !finding->replay || file_repeats(finding->replay, fresh));
        if (can_wait && !finding->confirmed && !interrupted) {
            unsave_failure(failure);
            ruling = FAILURE_IS_UNSTEADY;
        }
    }
    schedule_free(&small);
    worker_free(tracer);
    worker_free(fresh);
    return ruling;
}

static enum ruling settle_in_chaos(const struct control *control) {
    enum ruling ruling = interrupted ? FAILURE_STANDS : control_chaos(control);
    if (ruling != FAILURE_STANDS)
        return ruling;
    measure_rate(control->failure, control->worker);
    save_failure(control->failure, control->worker->target, control->circumstances->out);
    return FAILURE_STANDS;
}

enum ruling settle_failure(struct failure *failure, struct worker *worker,
                           const struct circumstances *circumstances) {
    struct schedule whole = replay_schedule(&failure->replay, false);
    struct control control = {failure, worker, circumstances, &whole};
    enum ruling ruling = worker->settings.chaos ? settle_in_chaos(&control)
                         : failure->timed_out && failure->finding.kind == GS_FAIL_HANG
                             ? settle_hang(&control)
                             : settle_controlled(control);
    schedule_free(&whole);
    return ruling;
}
