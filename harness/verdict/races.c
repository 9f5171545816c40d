/* Finds the two accesses to native memory on whose order a failure depends.
 *
 * The failing schedule is observed once, which gives the suspects on each side of a preemption. The
 * preemption is then moved outwards, past one suspect after another, until the run passes. That suspect is
 * verified if the run fails with the thread stopped on one side of its instruction, and passes with it
 * stopped on the other. */
#include "analysis/inspection.h"
#include "verdict/reduce.h"
#include "verdict/verdict.h"

#include <stdlib.h>

#define MOST_PREEMPTIONS 3 /* the last ones, which are nearest to the failure */
#define MOST_CONFLICTS 4
#define OBSERVED_SLOWDOWN 10 /* of the time limit */

struct preemption {
    size_t index; /* in the schedule */
    struct suspects suspects;
};

struct experiment {
    struct finding *finding;
    struct worker *worker;
    struct schedule schedule; /* as the observed run made it */
    struct limits limits;
    enum gs_observation observation;
    struct verified_edge reported[MOST_CONFLICTS]; /* one for each of the finding's conflicts */
    size_t preemption;                             /* that is being tried */
    /* The thread that fails, if the failure needs it to be stopped inside native code; else 0. Its stop is at
     * the race. One between two other threads only sets their pace, as a thread pool's hand-over does. */
    uint32_t victim;
};

/* A copy of the schedule with a stop at `position`, and without the override numbered `replaced`. A stop
 * that had the same anchor gives way too, since a thread has only one in view. It is empty if the plan has no
 * room for one more instruction. */
static struct schedule with_stop(const struct experiment *experiment, size_t replaced,
                                 const struct position *position, uint64_t nanoseconds) {
    const struct schedule *original = &experiment->schedule;
    struct schedule schedule = {.plan = original->plan};
    unsigned slot = slot_of_instruction(&schedule.plan, &position->instruction);
    if (slot == GS_MAX_INSTRUCTIONS)
        return schedule;
    schedule.plan.instructions[slot] = position->instruction;
    union gs_stop stop = {{slot, position->when, position->hit, nanoseconds}};
    struct gs_override added = {.thread = position->thread,
                                .event = position->anchor.event,
                                .action = GS_STOP,
                                .count = position->anchor.count,
                                .argument = stop.argument,
                                .site = position->anchor.site};
    for (size_t i = 0; i < original->count; i++) {
        const struct gs_override *each = &original->overrides[i];
        if (i != replaced && !(each->action == GS_STOP && each->thread == added.thread &&
                               each->event == added.event && each->count == added.count))
            *APPEND(schedule.overrides, schedule.count) = *each;
    }
    *APPEND(schedule.overrides, schedule.count) = added;
    return schedule;
}

static uint64_t length_of(const struct experiment *experiment, const struct gs_override *override) {
    uint64_t length = override->action == GS_STOP
                          ? (union gs_stop){.argument = override->argument}.nanoseconds
                      : override->action == GS_STALL ? override->argument
                                                     : experiment->worker->settings.max_stall / STALL_SHARE;
    return length < GS_MAX_STOP_LENGTH ? length : GS_MAX_STOP_LENGTH;
}

static bool was_made(const struct outcome *outcome, const struct gs_override *stop) {
    struct schedule made = schedule_of(outcome);
    bool found = false;
    for (const struct gs_override *each = made.overrides; each < made.overrides + made.count; each++)
        found |= each->action == GS_STOP && each->thread == stop->thread && each->argument == stop->argument;
    schedule_free(&made);
    return found;
}

static enum trial try_moved(const struct experiment *experiment, const struct preemption *preemption,
                            const struct position *position) {
    if (!position->instruction.offset || interrupted)
        return TRIAL_UNKNOWN;
    uint64_t length = length_of(experiment, &experiment->schedule.overrides[preemption->index]);
    struct schedule moved = with_stop(experiment, preemption->index, position, length);
    if (!moved.count)
        return TRIAL_UNKNOWN;
    struct outcome outcome = worker_run(experiment->worker, &moved, experiment->limits);
    bool counts = outcome_complete(&outcome) && was_made(&outcome, &moved.overrides[moved.count - 1]);
    schedule_free(&moved);
    return !counts ? TRIAL_UNKNOWN : outcome_failed(&outcome) ? TRIAL_FAILS : TRIAL_PASSES;
}

struct slide {
    const struct experiment *experiment;
    const struct preemption *preemption;
    int side;
};

static enum trial try_past(const void *data, size_t index) {
    const struct slide *slide = data;
    struct suspect_access own = own_access(&slide->preemption->suspects, slide->side, index);
    return try_moved(slide->experiment, slide->preemption,
                     slide->side == BEFORE_PREEMPTION ? &own.before : &own.after);
}

static struct outcome run_to(const struct experiment *experiment, const struct position *position) {
    struct schedule schedule = with_stop(experiment, SIZE_MAX, position, GS_INSPECTION);
    struct outcome outcome = worker_run(experiment->worker, &schedule, experiment->limits);
    schedule_free(&schedule);
    return outcome;
}

/* Runs to the access and describes it. The inspection may replace a stop on which a loop's length depends,
 * and then miss its round. The first round is used then: it has the same stack, but gives no name to the
 * memory. */
static struct access_view inspect(const struct experiment *experiment, const struct suspect *suspect,
                                  const struct suspect_access *access, struct memory_name *what) {
    struct position position = access->at;
    struct outcome outcome = run_to(experiment, &position);
    if (position.hit <= 1 || log_next(outcome.channel, NULL, GS_REC_INSPECTION))
        return view_access(&outcome, suspect, access, what);
    position.hit = 1;
    outcome = run_to(experiment, &position);
    return view_access(&outcome, suspect, access, NULL);
}

static bool has_conflict(const struct finding *finding, const struct conflict_view *conflict) {
    for (const struct conflict_view *each = finding->conflicts;
         each < finding->conflicts + finding->conflict_count; each++)
        for (int flip = 0; flip < 2; flip++) {
            const struct access_view *a = &each->accesses[flip], *b = &each->accesses[!flip];
            if (a->kind == conflict->accesses[0].kind && b->kind == conflict->accesses[1].kind &&
                strcmp(a->where, conflict->accesses[0].where) == 0 &&
                strcmp(b->where, conflict->accesses[1].where) == 0)
                return true;
        }
    return false;
}

static bool is_in_interpreter(const struct suspect *suspect) {
    return is_interpreter_module(suspect->own.at.instruction.library.file) &&
           is_interpreter_module(suspect->other.at.instruction.library.file);
}

/* A higher rank is reported first. A failure can need a preemption at a harmless race, which only brings two
 * threads into step. Most such races are inside the interpreter, or under a lock. */
static int rank_of(const struct suspect *suspect) {
    return 2 * !is_in_interpreter(suspect) +
           (suspect->is_unguarded && !(suspect->own.is_atomic && suspect->other.is_atomic));
}

static struct outcome observe(const struct experiment *experiment, struct schedule schedule,
                              uint32_t allocation) {
    struct limits limits = experiment->limits;
    limits.timeout *= OBSERVED_SLOWDOWN;
    schedule.plan.observe = experiment->observation;
    schedule.plan.inspected_allocation = allocation;
    return worker_run(experiment->worker, &schedule, limits);
}

static void report(struct experiment *experiment, const struct suspect *suspect, int side, bool verified) {
    struct finding *finding = experiment->finding;
    struct conflict_view conflict = {.verified = verified};
    struct memory_name what = {0};
    uint32_t victim = experiment->victim;
    if (finding->conflict_count == MOST_CONFLICTS ||
        (victim && suspect->own.at.thread != victim && suspect->other.at.thread != victim))
        return;
    for (size_t i = 0; i < finding->conflict_count && !what.text; i++)
        if (experiment->reported[i].suspect.address == suspect->address)
            what = (struct memory_name){copy_text(finding->conflicts[i].what), NAMED_EXACTLY};
    conflict.accesses[side == AFTER_PREEMPTION] = inspect(experiment, suspect, &suspect->own, &what);
    conflict.accesses[side != AFTER_PREEMPTION] = inspect(experiment, suspect, &suspect->other, &what);
    if (what.quality < NAMED_EXACTLY && suspect->allocation) {
        struct outcome outcome = observe(experiment, experiment->schedule, suspect->allocation);
        conflict.allocation = view_allocation(&outcome, suspect);
    }
    conflict.what = what.text             ? what.text
                    : suspect->block_size ? format("a block of %lu bytes", suspect->block_size)
                                          : copy_text("unnamed memory");
    if (has_conflict(finding, &conflict)) {
        conflict_view_free(&conflict);
        return;
    }
    size_t place = finding->conflict_count;
    APPEND(finding->conflicts, finding->conflict_count);
    for (; place && rank_of(&experiment->reported[place - 1].suspect) < rank_of(suspect); place--) {
        finding->conflicts[place] = finding->conflicts[place - 1];
        experiment->reported[place] = experiment->reported[place - 1];
    }
    finding->conflicts[place] = conflict;
    experiment->reported[place] = (struct verified_edge){*suspect, experiment->preemption, 0, side};
}

/* Whether the position is the stop's own. In a loop, the rounds before and after it have the same
 * instruction. */
static bool is_at_stop(const struct experiment *experiment, const struct position *position,
                       union gs_stop stop) {
    return position->hit == stop.hit &&
           gs_is_same_instruction(&position->instruction,
                                  &experiment->schedule.plan.instructions[stop.instruction]);
}

/* A stop that splits an instruction is its own experiment: the run must pass if that is left whole. */
static bool verify_split(struct experiment *experiment, const struct preemption *preemption) {
    const struct gs_override *override = &experiment->schedule.overrides[preemption->index];
    union gs_stop stop = {.argument = override->argument};
    struct suspect suspect;
    for (int side = 0; side < SIDES && override->action == GS_STOP && stop.when == GS_STOP_SPLIT; side++) {
        if (!preemption->suspects.counts[side] ||
            !describe_suspect(&preemption->suspects, side, 0, &suspect) ||
            !is_at_stop(experiment, &suspect.own.at, stop) ||
            try_moved(experiment, preemption, &suspect.own.at) != TRIAL_PASSES)
            continue;
        suspect.own.before.when = GS_STOP_SPLIT;
        report(experiment, &suspect, BEFORE_PREEMPTION, true);
        return true;
    }
    return false;
}

static void verify(struct experiment *experiment, const struct preemption *preemption) {
    struct suspect edge;
    if (verify_split(experiment, preemption))
        return;
    for (int side = 0; side < SIDES; side++) {
        size_t index = find_first_pass(preemption->suspects.counts[side], try_past,
                                       &(struct slide){experiment, preemption, side});
        if (index != SIZE_MAX && describe_suspect(&preemption->suspects, side, index, &edge) &&
            try_moved(experiment, preemption,
                      side == BEFORE_PREEMPTION ? &edge.own.after : &edge.own.before) == TRIAL_FAILS)
            report(experiment, &edge, side, true);
    }
}

static void blame(struct experiment *experiment) {
    struct verified_edge *best = experiment->reported, *opposite = NULL;
    for (size_t i = 1; i < experiment->finding->conflict_count; i++)
        if (best[i].preemption == best->preemption && best[i].side != best->side) {
            opposite = &best[i];
            opposite->conflict = i;
        }
    blame_conflict(experiment->finding, best, opposite);
}

/* Where no experiment has verified a conflict, this reports the one next to the stop, since the search chose
 * that place for it. With a GIL, a stop in the interpreter is no evidence: it only acts as an ordinary
 * switch. */
static void guess(struct experiment *experiment, const struct preemption *preemption) {
    struct suspect nearest;
    for (int side = 0; side < SIDES && experiment->schedule.overrides[preemption->index].action == GS_STOP;
         side++)
        if (preemption->suspects.counts[side] && describe_suspect(&preemption->suspects, side, 0, &nearest) &&
            (experiment->worker->channel->free_threaded || !is_in_interpreter(&nearest)))
            report(experiment, &nearest, side, false);
}

static uint32_t victim_of(const struct outcome *outcome, const struct schedule *schedule) {
    const struct gs_failure_record *failure = log_failure(outcome);
    uint32_t origin = failure ? log_origin(outcome->channel, failure) : 0;
    for (size_t i = 0; failure && i < schedule->count; i++)
        if (schedule->overrides[i].action == GS_STOP &&
            schedule->overrides[i].thread == (origin ? origin : failure->thread))
            return schedule->overrides[i].thread;
    return 0;
}

/* The whole run shows where its memory was allocated. If that does not fit into the log, the part with
 * several threads must do. Returns NULL if the run does not fail when it is observed. */
static struct evidence *gather_evidence(struct experiment *experiment, const struct schedule *schedule) {
    experiment->observation = GS_OBSERVE_ALL;
    struct outcome outcome = observe(experiment, *schedule, 0);
    if (outcome.channel->accesses.next >= 0 || outcome.ending == ENDED_TIMEOUT) {
        experiment->observation = GS_OBSERVE_THREADS;
        outcome = observe(experiment, *schedule, 0);
    }
    experiment->schedule = schedule_of(&outcome);
    experiment->victim = victim_of(&outcome, &experiment->schedule);
    bool is_usable = outcome_failed(&outcome) && experiment->schedule.count == outcome.channel->made_count;
    return is_usable ? evidence_of(outcome.channel) : NULL;
}

void explain_native_race(struct finding *finding, struct worker *worker, const struct schedule *schedule,
                         struct limits limits) {
    if (!GS_OBSERVES_ACCESSES || !finding->is_preempted_in_native_code || interrupted)
        return;
    struct experiment experiment = {.finding = finding, .worker = worker, .limits = limits};
    struct evidence *evidence = gather_evidence(&experiment, schedule);
    struct preemption preemptions[MOST_PREEMPTIONS];
    size_t count = 0;
    for (size_t i = experiment.schedule.count; evidence && i-- && count < MOST_PREEMPTIONS;) {
        const struct gs_override *override = &experiment.schedule.overrides[i];
        if (!can_be_stall(override))
            continue;
        preemptions[count] = (struct preemption){i, suspects_of(evidence, i, override->thread)};
        experiment.preemption = i;
        verify(&experiment, &preemptions[count++]);
    }
    if (finding->conflict_count)
        blame(&experiment);
    for (size_t i = 0; i < count; i++) {
        if (!finding->conflict_count && !interrupted)
            guess(&experiment, &preemptions[i]);
        suspects_free(&preemptions[i].suspects);
    }
    if (evidence)
        evidence_free(evidence);
    worker_drop_accesses(worker);
    schedule_free(&experiment.schedule);
}
