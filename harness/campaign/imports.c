#include "campaign/imports.h"

#include "analysis/linkage.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SHRINK_SECONDS 60.0
#define MOST_IN_NAME 5

static bool is_module_name(const char *name) {
    bool at_start = true;
    for (const unsigned char *c = (const unsigned char *)name; *c; at_start = *c++ == '.')
        if (!(*c >= 0x80 || *c == '_' || isalnum(*c) || (*c == '.' && !at_start)))
            return false;
    return !at_start;
}

static bool check_names(const struct strings *modules, struct problem *problem) {
    if (modules->count > MOST_IMPORTS)
        return refuse(problem, EXIT_USAGE, "at most %d modules can be imported in one search", MOST_IMPORTS);
    for (size_t i = 0; i < modules->count; i++) {
        const char *name = modules->items[i];
        if (!is_module_name(name) || ((ends_with(name, ".py") || ends_with(name, ".so")) && is_file(name)))
            return refuse(problem, EXIT_USAGE, "'%s' is no module name; write it as after `import`", name);
        if (strings_contain(&(struct strings){modules->items, i}, name))
            return refuse(problem, EXIT_USAGE, "the module %s is named twice", name);
    }
    return true;
}

/* A replay keeps to the order that failed. */
static const struct strings *modules_of(const struct target *target) {
    return target->spec.order.count ? &target->spec.order : &target->imports;
}

static uint64_t round_length(const struct target *target) {
    return target->spec.order.count ? 1 : import_order_count(target->imports.count);
}

bool imports_prepare(struct target *target, const char *python, struct problem *problem) {
    size_t count = target->imports.count;
    if (target->spec.kind == TARGET_IMPORTS) {
        AUTO_FREE char *names = strings_join(
            &(struct strings){target->imports.items, count < MOST_IN_NAME ? count : MOST_IN_NAME}, " ");
        free(target->name);
        target->name = format("imports %s", names);
        if (count > MOST_IN_NAME)
            extend(&target->name, " and %zu more", count - MOST_IN_NAME);
    }
    if (!check_names(&target->imports, problem) || !check_names(&target->spec.order, problem))
        return false;
    if (target->spec.preload.count)
        return refuse(problem, EXIT_USAGE,
                      "--preload does not go with import orders; name it as one of the modules");
    target->spec.snapshot = SNAPSHOT_NONE;
    target->runs = target->runs ? target->runs : round_length(target);
    target->finalize = target->finalize == FINALIZE_AUTO ? FINALIZE_ALWAYS : target->finalize;
    add_runner(&target->arguments, python, "imports");
    strings_add(&target->arguments, "%zu", target->import_path.count);
    strings_add_all(&target->arguments, &target->import_path);
    return true;
}

static void give_order(struct worker *worker, const struct strings *order) {
    worker_stop(worker);
    strings_free(&worker->order);
    strings_add_all(&worker->order, order);
}

bool check_imports_alone(struct worker *worker, struct search *search, struct problem *problem) {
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

struct schedule plan_run_on(struct worker *worker, const struct search *search, uint64_t number) {
    const struct target *target = worker->target;
    struct schedule schedule = plan_run(search, number);
    if (!target->imports.count)
        return schedule;
    struct strings order =
        import_order(modules_of(target), search->seed, target->spec.order.count ? 1 : number);
    give_order(worker, &order);
    strings_free(&order);
    if (number > 1 && number <= round_length(target))
        schedule.plan = (struct gs_plan){
            .seed = schedule.plan.seed, .entropy = schedule.plan.entropy, .finalize = schedule.plan.finalize};
    return schedule;
}

/* Leaves out ever smaller stretches of the order, until no single module can go. */
static void shrink_order(struct failure *failure, struct worker *worker, const struct schedule *schedule) {
    struct strings *order = &failure->replay.spec.order;
    double deadline = seconds_now() + SHRINK_SECONDS;
    for (size_t chunk = order->count / 2; chunk;) {
        size_t before = order->count;
        for (size_t start = 0;
             start < order->count && chunk < order->count && !interrupted && seconds_now() < deadline;) {
            struct strings rest = {0};
            for (size_t i = 0; i < order->count; i++)
                if (i < start || i >= start + chunk)
                    strings_add(&rest, "%s", order->items[i]);
            give_order(worker, &rest);
            struct outcome outcome = worker_run(worker, schedule, failure->replay.limits);
            if (fails_with(&outcome, failure->finding.signature)) {
                strings_free(order);
                *order = rest;
            } else {
                strings_free(&rest);
                start += chunk;
            }
        }
        if (chunk > 1 || order->count == before)
            chunk /= 2;
    }
}

/* What becomes of the same modules the other way round; NULL if that is not known. */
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

enum ruling settle_failure_of_any_kind(struct failure *failure, struct worker *worker,
                                       const struct search *search) {
    const struct target *searched = worker->target;
    if (!searched->imports.count)
        return settle_failure(failure, worker, search);
    struct schedule schedule = replay_schedule(&failure->replay, false);
    if (!worker->settings.chaos) /* where one pass proves nothing */
        shrink_order(failure, worker, &schedule);
    schedule_free(&schedule);

    /* The workers that confirm it take their order from the target. */
    struct target pinned = *searched;
    pinned.spec = spec_copy(&failure->replay.spec);
    give_order(worker, &pinned.spec.order);
    worker->target = &pinned;
    enum ruling ruling = settle_failure(failure, worker, search);
    worker->target = searched;
    spec_free(&pinned.spec);
    if (ruling == FAILURE_STANDS)
        explain_imports(&failure->replay, searched, &failure->finding);
    return ruling;
}

void note_orders_tried(const struct target *target, const struct search *search,
                       struct target_result *result) {
    uint64_t orders = round_length(target);
    if (!target->imports.count || target->spec.order.count || search->shards > 1 || result->skipped.message ||
        (target_failed(result, false) && !search->keep_going))
        return;
    free(result->note);
    result->note = format("Tried %lu of the %lu order%s%s, each in a new process.",
                          result->runs < orders ? result->runs : orders, orders, plural(orders),
                          tries_every_order(target->imports.count) ? "" : " of a pairwise cover");
}
