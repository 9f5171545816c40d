/* Has two or three threads call a type's methods at once. One script has a batch of such teams, each on an
 * instance of its own, and the search inside native code finds those whose accesses conflict. If the script
 * fails, its teams are halved until one is left. Only the failure of a single team counts, and only if its
 * calls pass when a lock keeps them apart.
 *
 * Every batch first gets a short campaign. Those that still had promising conflicts at its end then get a
 * long one. With a corpus, all batches get a long one, which libFuzzer drives. */
#include "audit/teams.h"

#include <stdlib.h>
#include <unistd.h>

#define LONG_RUNS_FACTOR 4
#define RUNS_WITH_TRIES 5 /* What an ordinary run costs with the tries that may follow it. */
/* A campaign's conflicts were promising if they were worth more than so many tries for each run. */
#define PROMISING_TRIES 2

static bool is_over(const struct testing *testing) {
    return interrupted || seconds_now() >= testing->deadline ||
           testing->failures >= testing->audit->most_failures;
}

static bool has_runs_left(const struct testing *testing) {
    return !is_over(testing) && (!testing->audit->team_runs || testing->runs < testing->audit->team_runs);
}

static bool has_passed(const struct target_result *tried, const struct search *search) {
    return !tried->finding_count && tried->runs == search->runs;
}

static void note_pass(struct testing *testing, const struct batch *batch, const struct target_result *tried) {
    testing->runs += batch->is_part ? 0 : tried->runs + tried->native_runs;
    if (tried->native_runs + PROMISING_TRIES * OPENING_RUNS > PROMISING_TRIES * tried->runs &&
        tried->runs > OPENING_RUNS)
        *APPEND(testing->promising, testing->promising_count) = *batch;
}

static bool test_batch(struct testing *testing, struct batch batch);

static bool test_one(struct testing *testing, struct batch batch, struct search search) {
    struct method_team *team = *batch.teams;
    AUTO_FREE char *text = script_of(testing, &batch, ""), *name = file_name_of(testing->entry, team);
    AUTO_FREE char *script = write_script(testing->audit->folder, name, text);
    double start = seconds_now();
    struct target_result tried =
        test_script(testing->audit, testing->entry->name, script, search, testing->corpus);
    enum team_result before = team->result;
    bool is_kept = false, failed = tried.finding_count;
    if (has_passed(&tried, &search)) {
        mark_passed(testing, team);
        note_pass(testing, &batch, &tried);
    }
    for (struct finding *finding = tried.findings; finding < tried.findings + tried.finding_count;
         finding++) {
        enum team_result result = judge_team(testing, &batch, script, finding);
        team->result = result > team->result ? result : team->result;
        is_kept |= !finding->signature;
        remove_files(finding);
    }
    for (size_t side = 0; side < team->size; side++)
        if (team->result > *worst_of(testing, team, side))
            *worst_of(testing, team, side) = team->result;
    /* The time that it takes to explain a finding is not the type's. */
    if (is_kept)
        testing->deadline += seconds_now() - start;
    else
        unlink(script);
    take_counts(testing->entry, &tried);
    target_result_free(&tried);
    if (team->result == TEAM_NOT_ATOMIC && before != TEAM_NOT_ATOMIC)
        test_batch(testing, batch);
    return failed;
}

static struct batch part_of(const struct batch *batch, size_t first, size_t end) {
    struct batch part = {.count = end - first, .is_part = true};
    for (size_t i = 0; i < part.count; i++)
        part.teams[i] = batch->teams[first + i];
    return part;
}

static bool test_halves(struct testing *testing, const struct batch *batch) {
    bool failed = test_batch(testing, part_of(batch, 0, batch->count / 2));
    return test_batch(testing, part_of(batch, batch->count / 2, batch->count)) || failed;
}

/* If neither half fails, one of them has most likely been lucky, so both get a longer campaign. */
static void narrow_down(struct testing *testing, const struct batch *batch) {
    if (test_halves(testing, batch) || testing->is_insisting)
        return;
    struct search usual = testing->search;
    testing->is_insisting = true;
    testing->search.runs *= 2;
    testing->search.seed++;
    test_halves(testing, batch);
    testing->search = usual;
    testing->is_insisting = false;
}

/* Returns whether its script failed. */
static bool test_batch(struct testing *testing, struct batch batch) {
    struct search search = testing->search;
    size_t kept = 0;
    for (size_t i = 0; i < batch.count; i++)
        if (!is_explained(testing, batch.teams[i], TEAM_FAILED))
            batch.teams[kept++] = batch.teams[i];
    batch.count = kept;
    search.seconds = testing->deadline - seconds_now();
    if (!batch.count || is_over(testing))
        return false;
    if (batch.count == 1)
        return test_one(testing, batch, search);
    AUTO_FREE char *text = script_of(testing, &batch, "");
    struct target_result tried = screen(testing->audit, testing->entry->name, text, search, testing->corpus);
    bool failed = tried.finding_count;
    if (has_passed(&tried, &search)) {
        for (size_t i = 0; i < batch.count; i++)
            mark_passed(testing, batch.teams[i]);
        note_pass(testing, &batch, &tried);
    }
    take_counts(testing->entry, &tried);
    target_result_free(&tried);
    if (failed)
        narrow_down(testing, &batch);
    return failed;
}

/* The teams from `first` on, as long as they have the same number of threads. */
static struct batch batch_from(struct method_teams *teams, size_t first) {
    struct batch batch = {0};
    for (size_t i = first; i < teams->count && batch.count < TEAMS_IN_A_SCRIPT; i++) {
        if (teams->items[i].size != teams->items[first].size)
            break;
        batch.teams[batch.count++] = &teams->items[i];
    }
    return batch;
}

static void test_all(struct testing *testing) {
    struct method_teams *teams = &testing->entry->teams;
    const char *corpus = testing->corpus ? testing->audit->corpus : NULL;
    for (size_t first = 0; first < teams->count && has_runs_left(testing);) {
        struct batch batch = batch_from(teams, first);
        if (corpus) {
            free(testing->corpus);
            testing->corpus = format("%s/%s/%zu", corpus, testing->entry->name, first);
        }
        test_batch(testing, batch);
        first += batch.count;
    }
}

static void test_at_length(struct testing *testing) {
    size_t count = testing->promising_count;
    uint64_t budget = testing->audit->team_runs, short_runs = testing->search.runs;
    uint64_t long_runs = short_runs * LONG_RUNS_FACTOR;
    if (budget && count) {
        uint64_t share = budget > testing->runs ? (budget - testing->runs) / count / RUNS_WITH_TRIES : 0;
        long_runs = share < long_runs ? share : long_runs;
    }
    testing->search.runs = long_runs;
    testing->search.seed++;
    for (size_t i = 0; i < count && long_runs > short_runs; i++) {
        testing->promising[i].is_part = false;
        test_batch(testing, testing->promising[i]);
    }
}

static void fuzz_all(struct testing *testing) {
    testing->search.runs = testing->audit->team_search.runs * LONG_RUNS_FACTOR;
    /* Under --time, libFuzzer goes round the batches with ever more runs until the time is up. */
    testing->corpus = copy_text("");
    do {
        testing->runs = 0;
        test_all(testing);
        testing->search.runs *= 2;
    } while (testing->audit->is_timed && !is_over(testing) && testing->search.runs < UINT32_MAX);
}

static void read_teams(const json_t *sharing, struct method_teams *teams) {
    json_t *item;
    size_t index;
    json_array_foreach (json_object_get(sharing, "operations"), index, item)
        strings_add(&teams->called, "%s", text_of(item, "name"));
    strings_from_json(json_object_get(sharing, "uncalled"), &teams->uncalled);
    json_array_foreach (json_object_get(sharing, "teams"), index, item) {
        struct method_team *team = APPEND(teams->items, teams->count);
        *team = (struct method_team){.size = json_array_size(item)};
        for (size_t side = 0; side < team->size; side++)
            team->members[side] = json_integer_value(json_array_get(item, side));
    }
}

void test_teams(const struct audit *audit, const json_t *sharing, struct target_result *entry) {
    struct testing testing = {.audit = audit,
                              .operations = json_object_get(sharing, "operations"),
                              .script = text_of(sharing, "script"),
                              .entry = entry,
                              .search = audit->team_search,
                              .deadline = seconds_now() + audit->team_search.seconds};
    read_teams(sharing, &entry->teams);
    testing.worst = allocate((entry->teams.called.count + 1) * sizeof *testing.worst);
    test_all(&testing);
    test_at_length(&testing);
    if (audit->corpus)
        fuzz_all(&testing);
    free(testing.worst);
    free(testing.promising);
    free(testing.corpus);
}
