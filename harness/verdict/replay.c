/* Makes a replay from a traced run, follows one, and says where a run left it. */
#include "verdict/replay.h"

#include "analysis/story/story.h"
#include "protocol/names.h"
#include "verdict/verdict.h"

#include <stdlib.h>
#include <string.h>

#define MOST_CHECKS 48    /* enough to say where a replay diverged, and few enough to keep its file short */
#define MOST_DESCRIBED 64 /* overrides that get a step and a place */
/* A hung run is checked only this far, since how much further it gets depends on the real clock. */
#define CHECKED_STEPS_OF_HANG 2000
#define TRACING_SECONDS 20 /* about the most that filling a trace takes */
/* Seconds for each further try once a replay in chaos mode has failed in another way. Those tries only look
 * for the recorded signature. */
#define CHAOS_SECOND_TIMEOUT 1.0

static char *where_of(const struct gs_channel *channel, gs_ref ref) {
    const struct gs_stack_record *record = log_stack(channel, ref);
    struct stack stack = {.python = parse_python_frames(channel, record ? record->python : 0)};
    char *where = describe_place(&stack);
    stack_free(&stack);
    return where;
}

static const struct gs_event_record *find_event(const struct gs_channel *channel,
                                                const struct gs_override *override) {
    const struct gs_event_record *event;
    FOR_EACH_RECORD (event, channel, GS_REC_EVENT) {
        bool same_kind = override->action == GS_CHECK
                             ? event->what == override->event
                             : event->what == GS_MARK_FORCED &&
                                   event->object == GS_FORCED(override->action, override->event);
        if (same_kind && event->thread == override->thread && event->count == override->count)
            return event;
    }
    return NULL;
}

static void add_entry(struct replay *replay, const struct gs_channel *channel, struct gs_override override,
                      const struct gs_event_record *event) {
    const char *thread = log_thread_path(channel, override.thread);
    const char *next = override.action == GS_SWITCH ? log_thread_path(channel, override.argument) : NULL;
    if (thread && (next || override.action != GS_SWITCH))
        *APPEND(replay->entries, replay->entry_count) =
            (struct replay_entry){override, copy_text(thread), copy_text(next), event ? event->step : 0,
                                  event ? where_of(channel, event->stack) : NULL};
}

/* To print an exception can take far more steps than the run took to raise it, and they are no part of the
 * failure. */
static uint64_t last_checked_step(const struct outcome *outcome) {
    if (outcome->ending != ENDED_BY_ITSELF)
        return CHECKED_STEPS_OF_HANG;
    const struct gs_failure_record *failure;
    FOR_EACH_RECORD (failure, outcome->channel, GS_REC_FAILURE)
        if (!failure->head.process)
            return failure->step;
    return UINT64_MAX;
}

static bool is_checkable(const struct gs_event_record *event, uint64_t last_step) {
    return event->what < GS_EV_COUNT && !event->head.process && event->step <= last_step;
}

void replay_take_entries(struct replay *replay, const struct outcome *outcome) {
    const struct gs_channel *channel = outcome->channel;
    struct schedule made = schedule_of(outcome);
    for (size_t i = 0; i < made.count; i++)
        add_entry(replay, channel, made.overrides[i],
                  i < MOST_DESCRIBED ? find_event(channel, &made.overrides[i]) : NULL);
    schedule_free(&made);
    if (replay->attempts > 1)
        return;
    const struct gs_event_record *event;
    size_t left = 0;
    uint64_t last_step = last_checked_step(outcome);
    FOR_EACH_RECORD (event, channel, GS_REC_EVENT)
        left += is_checkable(event, last_step);
    size_t stride = left / MOST_CHECKS + 1;
    /* Checks share the runtime's table with the overrides, and give way to them when it is full. */
    FOR_EACH_RECORD (event, channel, GS_REC_EVENT)
        if (is_checkable(event, last_step) && --left % stride == 0 && replay->entry_count < GS_MAX_OVERRIDES)
            add_entry(replay, channel,
                      (struct gs_override){event->thread, event->what, GS_CHECK, event->count, event->step,
                                           event->site, 0, 0},
                      event);
}

struct schedule replay_schedule(const struct replay *replay, bool with_checks) {
    struct schedule schedule = {.plan = replay->plan};
    for (size_t i = 0; i < replay->entry_count; i++)
        if (with_checks || replay->entries[i].override.action != GS_CHECK)
            *APPEND(schedule.overrides, schedule.count) = replay->entries[i].override;
    return schedule;
}

bool is_worth_tracing(const char *signature) {
    return !starts_with(signature, "hang");
}

struct limits limits_when_traced(struct limits limits, const char *signature) {
    /* A deadlock may show only when the timeout expires, so its timeout is just doubled. */
    if (is_worth_tracing(signature))
        limits.timeout += starts_with(signature, "deadlock") ? limits.timeout : TRACING_SECONDS;
    return limits;
}

/* Describes the earliest entry that did not fit. Either the runtime reached the entry and logged a
 * divergence, or the run never reached it. */
static void describe_divergence(const struct replay *replay, const struct outcome *outcome,
                                struct problem *problem) {
    const struct gs_channel *channel = outcome->channel;
    const struct gs_divergence_record *met = log_next(channel, NULL, GS_REC_DIVERGENCE);
    const struct replay_entry *first = NULL;
    bool first_was_met = false;
    for (const struct replay_entry *entry = replay->entries; entry < replay->entries + replay->entry_count;
         entry++) {
        bool was_met = met && gs_override_compare(&met->expected, &entry->override) == 0 &&
                       met->expected.action == entry->override.action;
        if ((!first || (entry->step && entry->step < first->step)) &&
            (was_met || !find_event(channel, &entry->override))) {
            first = entry;
            first_was_met = was_met;
        }
    }
    AUTO_FREE char *text = copy_text("the replay diverged");
    if (first) {
        bool placed = first->where && *first->where;
        extend(&text, " at step %lu: thread %s should have come to %s %lu%s%s, but ", first->step,
               first->thread, gs_event_names[first->override.event], first->override.count,
               placed ? " at " : "", placed ? first->where : "");
        AUTO_FREE char *found = first_was_met ? where_of(channel, met->stack) : NULL;
        AUTO_FREE char *stop =
            first->override.action == GS_STOP ? describe_stop(&replay->plan, first->override.argument) : NULL;
        if (!first_was_met && stop)
            extend(&text, "was never held up %s", stop);
        else if (!first_was_met)
            extend(&text, "never did");
        else if (met->site != first->override.site)
            extend(&text, "was in other code%s%s", *found ? ", at " : "", found);
        else if (first->override.action == GS_CHECK)
            extend(&text, "got there at step %lu", met->step);
        else
            extend(&text, "the %s was not possible there", gs_action_names[first->override.action]);
    }
    if (replay->python_version &&
        strncmp(replay->python_version, channel->python_version, sizeof channel->python_version) != 0)
        extend(&text, ". It was recorded on Python %s, and this is %.16s", replay->python_version,
               channel->python_version);
    if (replay->other_processor)
        extend(&text, ". It was recorded on %s, and this is " GS_PROCESSOR, replay->other_processor);
    refuse(problem, EXIT_CANNOT_TEST, "%s. `replay --search` looks for the failure %s", text,
           replay->other_processor ? "here" : "in code that has changed");
}

static void add_finding(const struct replay *replay, const struct outcome *outcome,
                        struct target_result *result) {
    struct finding *finding =
        result->finding_count ? result->findings : APPEND(result->findings, result->finding_count);
    finding_free(finding);
    struct schedule made = schedule_of(outcome);
    *finding = finding_explain(outcome);
    finding->first_run = result->runs;
    finding->count = 1;
    finding->confirmed = strcmp(finding->signature, replay->signature) == 0;
    count_forced_events(&made, finding);
    finding->unstressed = !made.count && !made.plan.withhold && !replay->settings.chaos;
    schedule_free(&made);
}

/* The experiments need no trace, so they have a worker of their own, whose forks make them quick. */
static void experiment_on(struct finding *finding, const struct replay *replay, const struct target *target,
                          double seconds, struct run_traits traits) {
    struct gs_settings settings = settings_for(&target->spec, replay->settings);
    struct worker *worker = worker_new(target, &settings, claim_processor(0));
    struct schedule schedule = replay_schedule(replay, false);
    explain_race(finding, worker, &schedule, limits_to_repeat(replay->limits, seconds), traits);
    schedule_free(&schedule);
    worker_free(worker);
}

void replay_run(const struct replay *replay, const struct target *target, bool debugger,
                struct target_result *result) {
    struct gs_settings settings = settings_for(&target->spec, replay->settings);
    struct limits limits = limits_when_traced(replay->limits, replay->signature);
    struct schedule schedule = replay_schedule(replay, true);
    settings.trace = is_worth_tracing(replay->signature);
    settings.cold |= !settings.chaos || debugger;
    settings.debugger = debugger;
    struct worker *worker = worker_new(target, &settings, claim_processor(0));
    struct outcome outcome;
    bool warmed = false, reproduced, usable;
    unsigned tries = 0, failed_tries = 0;
    do {
        outcome = worker_run(worker, &schedule, limits);
        usable = outcome_is_usable(worker, &outcome, &result->skipped);
        reproduced = usable && fails_with(&outcome, replay->signature);
        tries++;
        failed_tries += usable && outcome_failed(&outcome);
        /* In chaos mode the same bug shows in several ways. The first failure is reported, unless the
         * recorded one comes later. */
        if (settings.chaos && usable && !reproduced && !result->finding_count && outcome_failed(&outcome)) {
            add_finding(replay, &outcome, result);
            limits.timeout = CHAOS_SECOND_TIMEOUT;
        }
        /* A run that has filled a cache took other steps than any later one will. */
        if (outcome.channel->wrote_cache && !warmed && !reproduced)
            warmed = true;
        else
            result->runs++;
    } while (usable && !reproduced && !debugger && result->runs < replay->attempts);

    bool followed = outcome.channel->tally.matched >= schedule.count;
    if (usable && !followed && !reproduced) {
        if (replay->other_processor || has_recorded_libraries(replay, &outcome, &result->skipped))
            describe_divergence(replay, &outcome, &result->skipped);
    } else if (usable && outcome_failed(&outcome) && (reproduced || !result->finding_count))
        add_finding(replay, &outcome, result);
    if (settings.chaos && result->finding_count) {
        result->findings->chaos_tries = tries;
        result->findings->chaos_hits = failed_tries;
    }
    if (usable && settings.chaos)
        result->note =
            copy_text("This replay was made in chaos mode, so it is statistical: a pass proves little.");
    else if (usable && !followed && reproduced)
        result->note =
            copy_text("The run diverged from the recorded steps, and failed in the same way all the same.");
    else if (usable && followed && !reproduced && replay->other_processor)
        result->note = format("This replay was recorded on %s, and this is " GS_PROCESSOR
                              ", so a pass proves little. `replay --search` looks for the failure here.",
                              replay->other_processor);
    tally_run(result, &outcome);
    if (result->finding_count && !debugger) {
        /* The next run of this worker overwrites the outcome's log. */
        struct run_traits traits = traits_of(&outcome);
        retrace_the_end(result->findings, worker, schedule, limits);
        if (!settings.chaos && outcome_complete(&outcome) && needs_experiments(result->findings))
            experiment_on(result->findings, replay, target, outcome.seconds, traits);
        test_suspected_timeout(result->findings, worker, schedule, limits);
    }
    schedule_free(&schedule);
    worker_free(worker);
}
