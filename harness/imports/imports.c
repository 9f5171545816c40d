#include "imports/imports.h"

#include "analysis/linkage/linkage.h"
#include "verdict/reduce.h"

#include <stdlib.h>
#include <string.h>

#define SHRINK_SECONDS 60.0 /* for shrinking an order; long, since each trial is a new process */

/* A replay keeps to the order that failed. */
static const struct strings *modules_of(const struct target *target) {
    return target->spec.order.count ? &target->spec.order : &target->imports;
}

static uint64_t round_length(const struct target *target) {
    return target->spec.order.count ? 1 : import_order_count(target->imports.count);
}

static void give_order(struct worker *worker, const struct strings *order) {
    worker_stop(worker);
    strings_free(&worker->order);
    strings_add_all(&worker->order, order);
}

/* Checks that each module can be imported alone. If the search has no timeout, it gets one from the time that
 * those runs took. */
static bool check_imports_alone(struct worker *worker, struct search *search, struct problem *problem) {
    const struct strings *modules = modules_of(worker->target);
    struct schedule plain = {.plan = {.finalize = GS_FINALIZE_NEVER}};
    struct limits limits = {search->limits.timeout ? search->limits.timeout : FIRST_RUN_LIMIT,
                            search->limits.memory};
    double seconds = 0;
    for (size_t i = 0; i < modules->count; i++) {
        give_order(worker, &(struct strings){modules->items + i, 1});
        struct outcome outcome = worker_run(worker, &plain, limits);
        if (!outcome_is_usable(worker, &outcome, problem))
            return false;
        if (outcome_failed(&outcome)) {
            struct finding finding = finding_identify(&outcome);
            refuse(problem, EXIT_CANNOT_TEST, "%s cannot be imported alone: %s%s%s", modules->items[i],
                   finding.headline, finding.last_words ? ": " : "",
                   finding.last_words ? finding.last_words : "");
            finding_free(&finding);
            return false;
        }
        seconds += outcome.seconds;
    }
    /* Run 1 is no measure of the others, since it may crash in its second import. */
    if (modules->count && !search->limits.timeout)
        search->limits.timeout = timeout_after(seconds);
    return true;
}

static bool next(void *state, const struct search *search, struct run *run) {
    seeded_source.next(state, search, run);
    const struct target *target = run->worker->target;
    struct gs_plan *plan = &run->schedule.plan;
    struct strings order =
        import_order(modules_of(target), search->seed, target->spec.order.count ? 1 : run->number);
    give_order(run->worker, &order);
    strings_free(&order);
    if (run->number > 1 && run->number <= round_length(target))
        *plan = (struct gs_plan){.seed = plan->seed, .entropy = plan->entropy, .finalize = plan->finalize};
    return true;
}

struct order_trials {
    struct failure *failure;
    struct worker *worker;
    struct schedule schedule;
    double deadline;
};

static size_t count_modules(const void *trials) {
    return ((const struct order_trials *)trials)->failure->replay.spec.order.count;
}

static bool try_without_modules(void *data, size_t start, size_t end) {
    struct order_trials *trials = data;
    struct strings *order = &trials->failure->replay.spec.order, rest = {0};
    for (size_t i = 0; i < order->count; i++)
        if (i < start || i >= end)
            strings_add(&rest, "%s", order->items[i]);
    give_order(trials->worker, &rest);
    struct outcome outcome = worker_run(trials->worker, &trials->schedule, trials->failure->replay.limits);
    if (fails_with(&outcome, trials->failure->finding.signature)) {
        strings_free(order);
        *order = rest;
    } else {
        strings_free(&rest);
    }
    return !interrupted && seconds_now() < trials->deadline;
}

/* Runs the modules in reverse order, and returns a phrase that says how that ended; NULL if it is not
 * known. */
static char *try_reversed(struct worker *worker, const struct replay *replay) {
    const struct strings *order = &replay->spec.order;
    struct strings reversed = {0};
    if (order->count < 2 || interrupted)
        return NULL;
    for (size_t i = order->count; i--;)
        strings_add(&reversed, "%s", order->items[i]);
    give_order(worker, &reversed);
    strings_free(&reversed);
    struct schedule plain = {.plan = {.entropy = replay->plan.entropy, .finalize = replay->plan.finalize}};
    struct outcome outcome = worker_run(worker, &plain, replay->limits);
    if (outcome.ending == ENDED_CANCELLED || outcome.channel->refusal_status)
        return NULL;
    return copy_text(outcome_failed(&outcome) ? "the reverse order fails too" : "the reverse order passes");
}

void explain_imports(const struct replay *replay, const struct target *target, struct finding *finding) {
    if (!target->imports.count || interrupted)
        return;
    struct target logged = *target;
    logged.environment = (struct strings){0};
    strings_add_all(&logged.environment, &target->environment);
    set_variable(&logged.environment, "LD_DEBUG=" LINKAGE_LOG_OPTIONS);
    set_variable(&logged.environment, "GILSTRESS_MARK_IMPORTS=1");
    struct gs_settings settings = settings_for(&target->spec, replay->settings);
    struct worker *worker = worker_new(target, &settings, claim_processor(0));
    struct schedule schedule = replay_schedule(replay, false);
    AUTO_FREE char *reversed = try_reversed(worker, replay);

    give_order(worker, &replay->spec.order);
    worker->target = &logged;
    struct outcome outcome =
        worker_run(worker, &schedule, limits_when_traced(replay->limits, replay->signature));
    AUTO_FREE char *log = read_tail(outcome.output[1], (size_t)2 * OUTPUT_LIMIT_MB << 20);
    struct linkage linkage = linkage_read(log);
    tell_linkage(&linkage, &replay->spec.order, reversed, finding);
    linkage_free(&linkage);
    schedule_free(&schedule);
    worker_free(worker);
    strings_free(&logged.environment);
}

/* Shrinks the order, settles the failure as usual, and adds what the loader did to its explanation. */
static enum ruling settle(struct failure *failure, struct worker *worker,
                          const struct circumstances *circumstances) {
    const struct target *searched = worker->target;
    struct order_trials trials = {failure, worker, replay_schedule(&failure->replay, false),
                                  seconds_now() + SHRINK_SECONDS};
    /* In chaos mode one pass proves nothing. */
    if (!worker->settings.chaos)
        reduce((struct reduction){&trials, count_modules, try_without_modules});
    schedule_free(&trials.schedule);

    /* The workers that confirm it take their order from the target. */
    struct target pinned = *searched;
    pinned.spec = spec_copy(&failure->replay.spec);
    give_order(worker, &pinned.spec.order);
    worker->target = &pinned;
    enum ruling ruling = settle_failure(failure, worker, circumstances);
    worker->target = searched;
    spec_free(&pinned.spec);
    if (ruling == FAILURE_STANDS)
        explain_imports(&failure->replay, searched, &failure->finding);
    return ruling;
}

static void note_orders_tried(const struct target *target, const struct search *search,
                              struct target_result *result) {
    uint64_t orders = round_length(target);
    if (target->spec.order.count || search->shards > 1 || result->skipped.message ||
        (target_failed(result, false) && !search->keep_going))
        return;
    free(result->note);
    result->note = format("Tried %lu of the %lu order%s%s, each in a new process.",
                          result->runs < orders ? result->runs : orders, orders, plural(orders),
                          tries_every_order(target->imports.count) ? "" : " of a pairwise cover");
}

void search_target(struct target *target, const struct search *search, struct target_result *result) {
    struct source source = seeded_source;
    if (target->imports.count) {
        source = (struct source){.next = next,
                                 .observe = seeded_source.observe,
                                 .prepare = check_imports_alone,
                                 .settle = settle,
                                 .conclude = note_orders_tried};
        target->runs = target->runs ? target->runs : round_length(target);
    }
    run_campaign(target, search, &source, result);
}
