/* Has the gilstress package write a plan of scripts, follows the plan, and prints the table.
 * python/gilstress/audit/survey.py has the plan's format. */
#include "audit/audit.h"
#include "common/inputs.h"
#include "common/tree.h"
#include "report/report.h"

#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_RUNS 12 /* of each script: run 1, and one lap of the strategies */
/* A script with teams of methods has so many times the runs of another, after the opening ones, which have no
 * tries in native code. */
#define TEAM_RUNS_FACTOR 2
/* All teams of one type share so many times those runs. A budget in runs gives the same result on any
 * machine. */
#define TYPE_RUNS_FACTOR 50
#define DEFAULT_TEAM_SECONDS 40.0 /* for all teams of one type, in case their runs are slow */
#define MOST_FULL_BUDGETS 16      /* More types than this share the budgets of so many. */
#define MOST_FAILURES 8           /* A type that has no lock at all fails in nearly every pair. */
#define NO_LIMIT 1e9              /* seconds */
#define DEFAULT_TIMEOUT 10.0      /* seconds; a made-up call that blocks must not take a minute each time */
#define ERRORS_SHOWN 4096         /* bytes from the end of standard error */

static size_t row, rows; /* of the table, for the line of progress */

void empty_scratch(const struct audit *audit) {
    remove_tree(audit->scratch);
    if (!make_folders(audit->scratch))
        die(EXIT_USAGE, "--out: cannot write to %s: %m", audit->scratch);
}

void keep_files_inside(const struct audit *audit, struct target *target) {
    AUTO_FREE char *cache = format("XDG_CACHE_HOME=%s/cache", audit->work);
    AUTO_FREE char *folder = format("GILSTRESS_AUDIT_FOLDER=%s", audit->folder);
    set_variable(&target->environment, cache);
    set_variable(&target->environment, folder);
    set_variable(&target->environment, "PYTHONDONTWRITEBYTECODE=1");
    set_variable(&target->spec.variables, "PYTHONDONTWRITEBYTECODE=1");
}

bool run_mode(const struct audit *audit, const char *mode, struct strings arguments, char *directory,
              struct problem *problem) {
    struct target target = {.spec = spec_copy(audit->spec), .environment = environment_for(audit->spec)};
    struct gs_settings settings = settings_for(&target.spec, audit->search.settings);
    settings.real_time = settings.no_follow = true;
    free(target.spec.directory);
    target.spec.directory = copy_text(directory);
    keep_files_inside(audit, &target);
    add_runner(&target.arguments, target.spec.python, mode);
    strings_add_all(&target.arguments, &arguments);
    struct worker *worker = worker_new(&target, &settings, -1);
    struct outcome outcome =
        worker_run(worker, &(struct schedule){0}, (struct limits){.memory = audit->search.limits.memory});
    bool passed = outcome_is_usable(worker, &outcome, problem) && !outcome_failed(&outcome);
    if (!passed && !interrupted && outcome.channel->refusal_status) {
        AUTO_FREE char *errors = read_tail(outcome.output[1], ERRORS_SHOWN);
        extend(&problem->message, "\n%s", errors);
    }
    worker_free(worker);
    target_free(&target);
    strings_free(&arguments);
    return passed;
}

static json_t *make_plan(const struct audit *audit, struct problem *problem) {
    AUTO_FREE char *path = format("%s/plan.json", audit->work);
    AUTO_FREE char *factory = audit->factory ? absolute_path(audit->factory) : copy_text("");
    struct strings arguments = {0};
    strings_add(&arguments, "%s", path);
    strings_add(&arguments, "%s", audit->scratch);
    strings_add(&arguments, "%s", factory);
    AUTO_FREE char *calls = audit->calls_from ? absolute_path(audit->calls_from) : copy_text("");
    strings_add(&arguments, "%s", calls);
    strings_add_all(&arguments, &audit->spec->words);
    show_progress("audit", "looking for types and instances", 0, 0);
    if (!run_mode(audit, "audit", arguments, audit->spec->directory, problem)) {
        if (!problem->message)
            refuse(problem, EXIT_CANNOT_TEST, "the search for types was stopped, as at --max-memory");
        return NULL;
    }
    json_t *plan = read_json_file(path, "plan", problem);
    int status;
    const char *message;
    if (!plan || json_unpack(plan, "{s[is]}", "refusal", &status, &message) != 0)
        return plan;
    refuse(problem, status, "%s", message);
    json_decref(plan);
    return NULL;
}

struct target_result *add_type(struct audit *audit, const char *name) {
    row++;
    return audit->begin_entry(&audit->result, audit->caller, name);
}

/* The verdict is on the modules: one failing type meets --expect failure, and one tested type is enough. */
static void judge_as_a_whole(struct result *result) {
    struct target_result *end = result->targets + result->target_count;
    bool failed = false, tested = false;
    for (struct target_result *entry = result->targets; entry < end; entry++) {
        failed |= target_failed(entry, result->strict);
        tested |= !entry->skipped.message;
    }
    for (struct target_result *entry = result->targets; entry < end; entry++) {
        if (failed && entry->expect == EXPECT_FAILURE)
            entry->expect = EXPECT_ANY;
        if (!tested && entry->skipped.status == EXIT_AS_EXPECTED)
            entry->skipped.status = EXIT_CANNOT_TEST;
    }
}

static void follow_plan(struct audit *audit, const json_t *plan) {
    json_t *item;
    size_t index;
    json_array_foreach (json_object_get(plan, "groups"), index, item)
        test_group(audit, item);
    json_array_foreach (json_object_get(plan, "modules"), index, item) {
        struct target_result *entry = add_type(audit, text_of(item, "name"));
        entry->made_by = copy_text("the module's functions");
        test_teams(audit, json_object_get(item, "sharing"), entry);
        if (entry->finding_count)
            audit->show_entry(&audit->result, entry);
        else if (interrupted)
            refuse(&entry->skipped, EXIT_INTERRUPTED, "interrupted");
    }
    json_array_foreach (json_object_get(plan, "others"), index, item)
        refuse(&add_type(audit, text_of(item, "name"))->skipped, EXIT_AS_EXPECTED, "%s",
               text_of(item, "obstacle"));
    judge_as_a_whole(&audit->result);
    clear_progress();
    print_type_table(stdout, &audit->result, text_of(plan, "note"));
}

static size_t count_rows(const json_t *plan) {
    json_t *group;
    size_t index, count = json_array_size(json_object_get(plan, "modules"));
    json_array_foreach (json_object_get(plan, "groups"), index, group)
        count += json_array_size(json_object_get(group, "types"));
    return count;
}

static void show_type_progress(const struct target_result *so_far, const char *activity) {
    AUTO_FREE char *label = format("%s (%zu of %zu)", so_far->name, row ? row : 1, rows);
    show_progress(label, activity, so_far->runs, so_far->seconds);
}

void run_audit(struct audit *audit) {
    struct search *search = &audit->search;
    bool has_budget = search->runs || search->seconds;
    audit->is_timed = search->seconds > 0;
    search->runs = has_budget ? search->runs : DEFAULT_RUNS;
    search->limits.timeout = search->limits.timeout ? search->limits.timeout : DEFAULT_TIMEOUT;
    search->progress = show_type_progress;
    struct search *teams = &audit->team_search;
    *teams = *search;
    /* Under --time alone, a script that never ended would keep the type's other teams from being tried. */
    teams->runs = OPENING_RUNS +
                  TEAM_RUNS_FACTOR * (search->runs ? search->runs : DEFAULT_RUNS + (uint64_t)search->seconds);
    audit->most_failures = search->runs && search->runs < DEFAULT_RUNS ? MOST_FAILURES / 2 : MOST_FAILURES;
    audit->team_runs = TYPE_RUNS_FACTOR * search->runs;
    teams->seconds = search->seconds ? search->seconds / 2 : has_budget ? NO_LIMIT : DEFAULT_TEAM_SECONDS;
    teams->native_races = search->native_races ? search->native_races : NATIVE_RACES_ON;
    teams->finalize = FINALIZE_NEVER;
    teams->never_late = teams->is_for_extensions = true;
    search->seconds /= 4; /* A half of a type's time is for its teams, and a quarter for the exit. */

    AUTO_FREE char *out = absolute_path(search->out), *folder = format("%s/audit", out);
    AUTO_FREE char *scratch = format("%s/scratch", folder), *work = format("%s/work-XXXXXX", folder);
    struct problem problem = {0};
    if (describe_input_in(folder))
        die(EXIT_USAGE, "--out: an audit overwrites and removes files in %s, which holds %s", folder,
            describe_input_in(folder));
    audit->folder = folder;
    audit->scratch = scratch;
    audit->work = work;
    empty_scratch(audit);
    if (!mkdtemp(work))
        die(EXIT_USAGE, "--out: cannot write to %s: %m", folder);
    json_t *plan = make_plan(audit, &problem);
    if (plan) {
        rows = count_rows(plan);
        if (!has_budget && rows > MOST_FULL_BUDGETS) {
            teams->seconds *= MOST_FULL_BUDGETS / (double)rows;
            audit->team_runs = 1 + audit->team_runs * MOST_FULL_BUDGETS / rows;
        }
        follow_plan(audit, plan);
    } else {
        AUTO_FREE char *names = strings_join(&audit->spec->words, " ");
        add_type(audit, names)->skipped = problem;
        audit->show_entry(&audit->result, audit->result.targets);
    }
    json_decref(plan);
    remove_tree(work);
    empty_scratch(audit);
    audit->folder = audit->scratch = audit->work = NULL;
}
