/* Our snapshot, clock, entropy and wrappers only imitate the real things, and each can make a correct program
 * fail. So before a failure is reported, controls try it again without one imitation after another. If the
 * failure goes away, gilstress caused it, and that setting is its cure.
 *
 * A control can also pass by luck, since it disturbs a race. So each control asks for more than a single
 * pass. The search also goes on after a cure, and a true race then comes again. */
#include "verdict/verdict.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define PASSES_FOR_A_CURE 3     /* more passes make luck less likely, and each costs a cold run */
#define LONGEST_REAL_SLEEP 30.0 /* seconds; a run that sleeps for longer is not tried on the real clock */
/* Seconds more than the failure took. Without the scheduler, nothing proves that a loop is endless. */
#define ENDLESS_MARGIN 0.7
/* The same margin for processes that wait for each other, which nothing proves there either. */
#define DEADLOCK_MARGIN 3.0
#define LONGEST_PLAIN_HANG 10.0     /* seconds that a hung program gets without the scheduler */
#define OTHER_SCHEDULES_OF_A_HANG 2 /* Each of these takes a whole timeout. */
#define SLEEP_ALLOWANCE 2 /* on the real clock, a run gets this many times its sleeps as extra time */

enum trial { PASSED, FAILED_ALIKE, FAILED_OTHERWISE };

static bool is_a_wait(enum gs_failure_kind kind) {
    return kind == GS_FAIL_HANG || kind == GS_FAIL_DEADLOCK;
}

static enum trial judge(const struct control *control, const struct outcome *outcome) {
    const struct finding *original = &control->failure->finding;
    if (outcome->ending == ENDED_CANCELLED || outcome->channel->refusal_status)
        return FAILED_OTHERWISE;
    if (!outcome_failed(outcome))
        return PASSED;
    struct finding finding = finding_identify(outcome);
    bool alike = strcmp(finding.signature, original->signature) == 0 ||
                 (is_a_wait(finding.kind) && is_a_wait(original->kind));
    finding_free(&finding);
    return alike ? FAILED_ALIKE : FAILED_OTHERWISE;
}

static enum trial try_on(const struct control *control, struct worker *worker,
                         const struct schedule *schedule, struct limits limits) {
    struct outcome outcome = worker_run(worker, schedule, limits);
    return judge(control, &outcome);
}

/* One run in a new process, with no fork. */
static enum trial try_cold(const struct control *control, struct gs_settings settings,
                           const struct schedule *schedule) {
    struct limits limits = control->failure->replay.limits;
    bool sleeps = settings.real_time || settings.chaos;
    if (control->failure->timed_out && settings.chaos && limits.timeout > LONGEST_PLAIN_HANG)
        limits.timeout = LONGEST_PLAIN_HANG;
    else if (control->failure->finding.is_endless && settings.chaos)
        limits.timeout = ENDLESS_MARGIN + control->failure->seconds;
    else if (control->failure->finding.kind == GS_FAIL_DEADLOCK && control->failure->traits.has_family &&
             settings.chaos)
        limits.timeout =
            DEADLOCK_MARGIN + SLEEP_ALLOWANCE * (control->failure->seconds + control->failure->skipped);
    else if (sleeps && !control->circumstances->timeout_is_given && !control->failure->timed_out)
        limits.timeout += SLEEP_ALLOWANCE * control->failure->skipped;
    settings.cold = true;
    struct worker *worker = worker_new(control->worker->target, &settings, claim_processor(0));
    enum trial trial = try_on(control, worker, schedule, limits);
    worker_free(worker);
    return trial;
}

static bool passes_each_time(const struct control *control, struct gs_settings settings, unsigned times) {
    while (times && try_cold(control, settings, control->schedule) == PASSED)
        times--;
    return !times;
}

/* Settings with no imitation: all threads run in parallel, on the real primitives, clock and entropy. */
static struct gs_settings plain_settings(const struct control *control) {
    struct gs_settings settings = control->worker->settings;
    settings.chaos = settings.real_entropy = true;
    return settings;
}

/* A seed gives the program the same "unique" names each time that it is used, so a run can collide with what
 * an earlier run left. The sign of that is a seed which passes when it is new and fails when it is used
 * again. A failure that merely needs certain random values does not show that sign. */
static bool needs_real_entropy(const struct control *control, struct schedule schedule) {
    struct gs_settings settings = control->worker->settings;
    uint64_t seeds[2];
    if (settings.real_entropy || !control->failure->drew_entropy ||
        getrandom(seeds, sizeof seeds, 0) != sizeof seeds)
        return false;
    settings.entropy = seeds[0];
    schedule.plan.entropy = seeds[1];
    bool passes_when_new = try_cold(control, settings, &schedule) == PASSED;
    return passes_when_new && try_cold(control, settings, &schedule) != PASSED;
}

/* Repeats run 1, which passed at first. If it fails now, something outside the program has changed. */
static enum trial retry_first_run(const struct control *control) {
    struct schedule first = {.plan = control->circumstances->first_run};
    struct gs_settings settings = control->worker->settings;
    settings.late = false;
    if (!control->circumstances->has_passed || control->worker->target->imports.count ||
        try_cold(control, settings, &first) == PASSED)
        return PASSED;
    return try_cold(control, settings, &first);
}

/* A race passes under some schedule. So a failure that comes under every schedule, and never without the
 * scheduler, is caused by a wrapper. */
static bool fails_under_every_schedule(const struct control *control) {
    const struct failure *failure = control->failure;
    for (unsigned i = 0; i < (failure->timed_out ? OTHER_SCHEDULES_OF_A_HANG : OTHER_SCHEDULES); i++) {
        struct schedule other = {.plan = control->circumstances->other_runs[i]};
        other.plan.entropy = control->schedule->plan.entropy;
        other.plan.finalize = control->schedule->plan.finalize;
        other.plan.data = control->schedule->plan.data;
        if (try_on(control, control->worker, &other, failure->replay.limits) != FAILED_ALIKE)
            return false;
    }
    return true;
}

/* A fault in Python is never blamed on a wrapper. Our poison makes a use of freed memory crash where plain
 * Python gets away with it, and that is a true finding. */
static bool may_be_a_wrappers_doing(const struct control *control) {
    const struct failure *failure = control->failure;
    bool faulted = starts_with(failure->finding.signature, "crash:SIGSEGV") ||
                   starts_with(failure->finding.signature, "crash:SIGBUS");
    return !(faulted && failure->traits.has_python) && !failure->may_be_race_in_set_up &&
           !control->worker->target->imports.count;
}

/* A failure that needs certain random values comes without the scheduler too, if it gets those values. */
static bool follows_the_entropy(const struct control *control) {
    struct gs_settings seeded = control->worker->settings;
    seeded.chaos = true;
    return !seeded.real_entropy && try_cold(control, seeded, control->schedule) == FAILED_ALIKE;
}

static bool only_plain_runs_pass(const struct control *control) {
    return may_be_a_wrappers_doing(control) && fails_under_every_schedule(control) &&
           !follows_the_entropy(control) &&
           passes_each_time(control, plain_settings(control), PASSES_FOR_A_CURE - 1);
}

static bool is_unstressed(const struct control *control) {
    return !control->schedule->count && !control->schedule->plan.withhold;
}

static enum ruling control_unstressed(const struct control *control) {
    struct gs_settings real_clock = control->worker->settings;
    /* Such a script yields on purpose, which a real clock may ignore, and the audit has a control of its own.
     */
    if (control->circumstances->is_in_audit)
        return FAILURE_STANDS;
    /* An endless loop reads no clock. If another schedule avoids it, a real clock would avoid it only by
     * luck. */
    if (control->failure->finding.is_endless && !fails_under_every_schedule(control))
        return FAILURE_STANDS;
    bool can_sleep = control->failure->skipped < LONGEST_REAL_SLEEP;
    enum trial plain =
        can_sleep ? try_cold(control, plain_settings(control), control->schedule) : FAILED_OTHERWISE;
    if (plain != FAILED_ALIKE) {
        if (needs_real_entropy(control, *control->schedule))
            return CURED_BY_REAL_ENTROPY;
        real_clock.real_time = true;
        if (can_sleep && !control->worker->settings.real_time &&
            passes_each_time(control, real_clock, PASSES_FOR_A_CURE))
            return CURED_BY_REAL_CLOCK;
    }
    if (plain == PASSED)
        return only_plain_runs_pass(control) ? CURED_BY_CHAOS : FAILURE_STANDS;
    return control->failure->finding.first_run > 1 && retry_first_run(control) == FAILED_ALIKE
               ? FAILURE_IS_LEFT_OVER
               : FAILURE_STANDS;
}

/* A detector has seen the fault itself, or a cycle of waits that nothing from outside could end. */
static bool is_proved(const struct finding *finding) {
    return finding->kind == GS_FAIL_DOUBLE_DEALLOC || finding->kind == GS_FAIL_USE_AFTER_FREE ||
           finding->kind == GS_FAIL_NO_GIL || finding->cycle_length;
}

enum ruling control_repeated(const struct control *control) {
    const struct failure *failure = control->failure;
    struct gs_settings patient = control->worker->settings;
    if (is_proved(&failure->finding) || failure->at_limit)
        return FAILURE_STANDS;
    patient.patient = true;
    /* A patient run waits for wake-ups that pass our wrappers. A run that does not repeat exactly may pass by
     * luck, so it must also fail again in the first setting. */
    if (failure->finding.kind == GS_FAIL_DEADLOCK && !control->worker->settings.patient &&
        passes_each_time(control, patient, failure->replay.attempts > 1 ? PASSES_FOR_A_CURE : 1) &&
        (failure->replay.attempts == 1 ||
         try_cold(control, control->worker->settings, control->schedule) == FAILED_ALIKE))
        return CURED_BY_PATIENCE;
    return is_unstressed(control) ? control_unstressed(control) : FAILURE_STANDS;
}

static bool always_fails_from_snapshot(const struct control *control) {
    for (int i = 0; i < PASSES_FOR_A_CURE; i++)
        if (try_on(control, control->worker, control->schedule, control->failure->replay.limits) !=
            FAILED_ALIKE)
            return false;
    return true;
}

enum ruling control_unrepeated(const struct control *control) {
    const struct failure *failure = control->failure;
    if (control->worker->settings.late)
        return CURED_BY_WHOLE_RUNS;
    if (needs_real_entropy(control, (struct schedule){.plan = control->circumstances->first_run}))
        return CURED_BY_REAL_ENTROPY;
    /* If run 1 fails now, the failing run has left something behind that stops each later run before it gets
     * as far. */
    if (retry_first_run(control) != PASSED)
        return FAILURE_STANDS;
    if (!failure->was_cold && always_fails_from_snapshot(control))
        return CURED_BY_COLD_RUNS;
    if (control->circumstances->jobs > 1)
        return CURED_BY_ONE_JOB;
    /* A run that waits for something outside is not expected to repeat. Any other forked run must have
     * inherited the cause from its template. */
    return failure->was_cold || failure->replay.attempts > 1 ? FAILURE_STANDS : CURED_BY_COLD_RUNS;
}

/* The run is made again, and all its threads are let run freely once half of the timeout has passed. So this
 * control takes no longer than any other run. */
enum ruling control_hang(const struct control *control) {
    struct failure *failure = control->failure;
    struct gs_settings settings = control->worker->settings;
    settings.cold = settings.patient = true;
    struct worker *worker = worker_new(control->worker->target, &settings, claim_processor(0));
    worker->releases = true;
    enum trial trial = try_on(control, worker, control->schedule, failure->replay.limits);
    bool released = worker->channel->released;
    worker_free(worker);
    if (trial != PASSED) {
        failure->finding.confirmed = trial == FAILED_ALIKE;
        bool ours = is_unstressed(control) && may_be_a_wrappers_doing(control) &&
                    try_cold(control, plain_settings(control), control->schedule) == PASSED &&
                    only_plain_runs_pass(control);
        return ours ? CURED_BY_CHAOS : FAILURE_STANDS;
    }
    if (try_on(control, control->worker, control->schedule, failure->replay.limits) == PASSED)
        return FAILURE_WAS_SLOW_RUN;
    if (released)
        return settings.real_time ? FAILURE_ENDS_WHEN_RELEASED : CURED_BY_REAL_CLOCK;
    if (settings.late)
        return CURED_BY_WHOLE_RUNS;
    if (!failure->was_cold && try_cold(control, control->worker->settings, control->schedule) == PASSED)
        return CURED_BY_COLD_RUNS;
    return control->worker->settings.patient ? FAILURE_ENDS_WHEN_RELEASED : CURED_BY_PATIENCE;
}

/* In chaos mode only the snapshot and the entropy are imitations. If one of them causes the failure, a run
 * with no delays fails too. */
enum ruling control_chaos(const struct control *control) {
    struct control calm = *control;
    struct schedule schedule = {.plan = control->schedule->plan};
    schedule.plan.strategy = GS_STRATEGY_GIVEN;
    calm.schedule = &schedule;
    if (is_proved(&control->failure->finding) || control->failure->at_limit ||
        !always_fails_from_snapshot(&calm))
        return FAILURE_STANDS;
    if (!control->failure->was_cold && passes_each_time(&calm, control->worker->settings, PASSES_FOR_A_CURE))
        return CURED_BY_COLD_RUNS;
    return needs_real_entropy(&calm, schedule) ? CURED_BY_REAL_ENTROPY : FAILURE_STANDS;
}

void test_suspected_timeout(struct finding *finding, struct worker *worker, struct schedule schedule,
                            struct limits limits) {
    if (!finding->suspected_timeout)
        return;
    schedule.plan.timeless_stalls = true;
    struct outcome outcome = worker_run(worker, &schedule, limits);
    if (outcome.ending != ENDED_BY_ITSELF || outcome_failed(&outcome))
        return;
    free(finding->cause);
    finding->cause = copy_text(finding->suspected_timeout);
    extend(&finding->headline, ", after a stall of ours outlasted a timeout");
}
