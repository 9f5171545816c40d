/* Explains a failure by a race on a file, from experiments with one stall.
 *
 * A stall of the shrunk schedule is moved along its thread's later accesses to shared files. If the run fails
 * with the stall just before one of them, and passes with the stall just after it, then it matters that
 * another thread touches that file first. That is a verified conflict.
 *
 * If no stall can be moved so, as when nothing is forced, one is added. That is the mirror image: the run
 * passes with the stall just before the access, and fails with the stall just after it. */
#include "analysis/explain.h"
#include "analysis/story/file_story.h"
#include "verdict/verdict.h"

#include <stdlib.h>
#include <string.h>

#define MOST_STALLS 3 /* A schedule with more overrides has no single cause. */
#define MOST_SUSPECTS 256
#define MOST_THREADS_TRIED 3 /* with a stall that is added */
#define PATIENCE 2.0         /* The experiments with one stall get this many seconds. */
#define FEWEST_TRIALS 16     /* They make this many runs even if that takes longer. */

struct experiment {
    struct finding *finding;
    struct worker *worker;
    struct limits limits;
    const struct schedule *schedule;
    size_t stall; /* the index of the override that is moved; schedule->count if one is added */
    double deadline;
    unsigned trials;
    char *cause;
    size_t last_sentences; /* where those on the last conflict begin in `cause` */
};

static bool adds_stall(const struct experiment *experiment) {
    return experiment->stall == experiment->schedule->count;
}

/* Runs the schedule with the stall at that point. A point that is all zero never comes. */
static struct outcome run_with_stall_at(struct experiment *experiment, struct gs_override point,
                                        enum gs_file_log log) {
    const struct schedule *schedule = experiment->schedule;
    struct schedule moved = {.plan = schedule->plan};
    point.action = GS_STALL;
    point.argument = adds_stall(experiment) ? experiment->worker->settings.max_stall
                                            : schedule->overrides[experiment->stall].argument;
    for (size_t i = 0; i < schedule->count; i++)
        if (i != experiment->stall)
            *APPEND(moved.overrides, moved.count) = schedule->overrides[i];
    *APPEND(moved.overrides, moved.count) = point;
    moved.plan.file_log = log;
    struct outcome outcome = worker_run(experiment->worker, &moved, experiment->limits);
    schedule_free(&moved);
    experiment->trials++;
    return outcome;
}

static bool passes_with_stall_at(struct experiment *experiment, struct gs_override point) {
    struct outcome outcome = run_with_stall_at(experiment, point, GS_LOG_NO_FILES);
    return outcome.ending == ENDED_BY_ITSELF && !outcome_failed(&outcome);
}

static bool has_time(const struct experiment *experiment) {
    return !interrupted && (experiment->trials < FEWEST_TRIALS || seconds_now() < experiment->deadline);
}

/* The accesses of a failing run with the stall at that point; none if it does not fail. */
static struct file_accesses accesses_with_stall_at(struct experiment *experiment, struct gs_override point,
                                                   enum gs_file_log log) {
    struct outcome outcome = run_with_stall_at(experiment, point, log);
    return fails_with(&outcome, experiment->finding->signature) ? file_accesses_of(outcome.channel)
                                                                : (struct file_accesses){0};
}

/* The thread's accesses that another's overtakes during a stall; or, if the stall is to be added, those that
 * overtake another's. Every later run overwrites the log, so only their points are of use. */
static struct file_accesses suspects_of(const struct experiment *experiment,
                                        const struct file_accesses *accesses, uint32_t thread) {
    struct file_accesses suspects = {0};
    unsigned earlier_stalls = 0;
    uint32_t stalled_at = 0;
    for (size_t i = 0; i < experiment->stall; i++)
        earlier_stalls += experiment->schedule->overrides[i].thread == thread &&
                          experiment->schedule->overrides[i].action == GS_STALL;
    for (size_t i = 0; i < accesses->count && suspects.count < MOST_SUSPECTS; i++) {
        const struct file_access *access = &accesses->items[i];
        if (thread_of_access(access) != thread)
            continue;
        if (stalled_at && stalled_at != access->record.stalled_at && !earlier_stalls--)
            break;
        stalled_at = access->record.stalled_at;
        if (!earlier_stalls && access->conflicts &&
            (adds_stall(experiment) ? next_conflict_of : overtaker_of)(accesses, access))
            *APPEND(suspects.items, suspects.count) = *access;
    }
    return suspects;
}

/* A suspect at which the outcome changes as the stall moves past it, or NULL. The first suspects are the
 * likeliest, so the steps start small. */
static const struct file_access *find_edge(struct experiment *experiment,
                                           const struct file_accesses *suspects) {
    size_t low = 0, high = suspects->count; /* The edge is from `low` to `high`, and the last means none. */
    for (size_t step = 1; low < high; step *= 2) {
        if (!has_time(experiment))
            return NULL;
        size_t half = (high - low) / 2, probe = low + (step - 1 < half ? step - 1 : half);
        if (passes_with_stall_at(experiment, suspects->items[probe].record.after) != adds_stall(experiment))
            high = probe;
        else
            low = probe + 1;
    }
    return high < suspects->count ? &suspects->items[high] : NULL;
}

/* Of two stalls that reorder uses of one file, the earlier mostly just sets the scene for the later. */
static void forget_earlier_race(struct experiment *experiment) {
    struct finding *finding = experiment->finding;
    struct conflict_view *last = &finding->conflicts[finding->conflict_count - 1];
    if (finding->conflict_count < 2 || strcmp(base_name(last[-1].what), base_name(last->what)) != 0)
        return;
    conflict_view_free(&last[-1]);
    last[-1] = *last;
    finding->conflict_count--;
    if (experiment->cause)
        experiment->cause[experiment->last_sentences] = 0;
}

/* Makes the run fail again with the stall at that point, and reports what that run shows. Returns false
 * if it shows nothing, as when it fails in another way. */
static bool report(struct experiment *experiment, const struct file_access *suspect, struct gs_override stall,
                   bool verified) {
    const struct gs_override *point = &suspect->record.before;
    bool added = adds_stall(experiment);
    struct file_accesses accesses = accesses_with_stall_at(experiment, stall, GS_LOG_FILES_WITH_STACKS);
    const struct file_access *other = NULL;
    for (size_t i = 0; i < accesses.count && !other; i++) {
        const struct file_access *own = &accesses.items[i];
        const struct gs_override *before = &own->record.before;
        if (before->thread != point->thread || before->event != point->event ||
            before->count != point->count ||
            !(other = (added ? next_conflict_of : overtaker_of)(&accesses, own)))
            continue;
        AUTO_FREE char *sentences = add_file_conflict(experiment->finding, experiment->worker->channel,
                                                      &accesses, own, other, verified);
        forget_earlier_race(experiment);
        experiment->last_sentences = experiment->cause ? strlen(experiment->cause) : 0;
        if (verified)
            extend(&experiment->cause, "%s ", sentences);
    }
    free(accesses.items);
    return other != NULL;
}

static void move_stall(struct experiment *experiment) {
    struct gs_override stall = experiment->schedule->overrides[experiment->stall];
    experiment->trials = 0;
    experiment->deadline = seconds_now() + PATIENCE;
    struct file_accesses accesses = accesses_with_stall_at(experiment, stall, GS_LOG_FILES);
    struct file_accesses suspects = suspects_of(experiment, &accesses, stall.thread);
    free(accesses.items);
    if (!suspects.items)
        return;
    const struct file_access *edge = find_edge(experiment, &suspects);
    if (edge && !report(experiment, edge, edge->record.before, true))
        report(experiment, suspects.items, stall, suspects.items->file == edge->file);
    else if (!edge && !has_time(experiment) && !interrupted)
        report(experiment, suspects.items, stall, false);
    free(suspects.items);
}

static void add_stall_to(struct experiment *experiment, const struct file_accesses *accesses,
                         uint32_t thread) {
    struct file_accesses suspects = suspects_of(experiment, accesses, thread);
    if (suspects.count && passes_with_stall_at(experiment, suspects.items->record.before)) {
        const struct file_access *edge = find_edge(experiment, &suspects);
        if (edge && (edge == suspects.items || passes_with_stall_at(experiment, edge->record.before)))
            report(experiment, edge, edge->record.after, true);
    }
    free(suspects.items);
}

/* The children come first, and the youngest first, since holding that one back changes least. */
static void add_stall(struct experiment *experiment) {
    struct file_accesses accesses = accesses_with_stall_at(experiment, (struct gs_override){0}, GS_LOG_FILES);
    uint32_t threads[GS_MAX_PROCESSES] = {0};
    for (size_t i = 0; i < accesses.count; i++)
        if (accesses.items[i].conflicts && !threads[accesses.items[i].record.head.process])
            threads[accesses.items[i].record.head.process] = thread_of_access(&accesses.items[i]);
    for (size_t process = GS_MAX_PROCESSES, tried = 0;
         process-- && tried < MOST_THREADS_TRIED && has_time(experiment) && !experiment->cause;)
        if (threads[process]) {
            add_stall_to(experiment, &accesses, threads[process]);
            tried++;
        }
    free(accesses.items);
}

void explain_file_race(struct finding *finding, struct worker *worker, const struct schedule *schedule,
                       struct limits limits) {
    if (schedule->count > MOST_STALLS)
        return;
    struct experiment experiment = {finding, worker, limits, schedule, .deadline = seconds_now() + PATIENCE};
    for (; experiment.stall < schedule->count && !interrupted; experiment.stall++)
        if (schedule->overrides[experiment.stall].action == GS_STALL)
            move_stall(&experiment);
    if (!finding->conflict_count)
        add_stall(&experiment);
    AUTO_FREE char *sentences = experiment.cause;
    if (sentences && *sentences) {
        free(finding->cause);
        finding->cause = format("%sIn the other order the failure is gone.", sentences);
        finding->cause_is_general = false;
    }
}
