/* Has two threads call a type's methods at once. One script has many pairs of methods, each on an instance of
 * its own, and the search inside native code finds those whose accesses conflict. If the script fails, its
 * pairs are halved until one is left. Only the failure of a single pair counts, and only if it needs
 * something forced. */
#include "audit/audit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAIRS_LINE "# The pairs go here.\n"
#define PAIRS_IN_A_SCRIPT 16
#define MOST_FINDINGS 4 /* of a type; one that has no lock at all fails in nearly every pair */

struct testing {
    const struct audit *audit;
    const json_t *operations;
    const char *script;
    struct target_result *entry;
    bool *is_blamed; /* for each operation */
    unsigned findings;
    double deadline;
};

struct batch {
    struct method_pair **pairs;
    size_t count;
};

static char *script_of(const struct testing *testing, struct batch batch) {
    const char *line = strstr(testing->script, PAIRS_LINE);
    AUTO_FREE bool *is_defined = allocate(json_array_size(testing->operations));
    AUTO_FREE char *list = NULL;
    char *text = format("%.*s", (int)(line - testing->script), testing->script);
    for (size_t i = 0; i < batch.count; i++) {
        unsigned sides[] = {batch.pairs[i]->first, batch.pairs[i]->second};
        const json_t *operations[LENGTH(sides)];
        bool is_checked = true;
        for (size_t side = 0; side < LENGTH(sides); side++) {
            operations[side] = json_array_get(testing->operations, sides[side]);
            is_checked &= json_is_true(json_object_get(operations[side], "is_checked"));
            if (!is_defined[sides[side]])
                extend(&text, "%s", text_of(operations[side], "definition"));
            is_defined[sides[side]] = true;
        }
        extend(&list, "    ((%s, %s), %s),\n", text_of(operations[0], "function"),
               text_of(operations[1], "function"), is_checked ? "True" : "False");
    }
    extend(&text,
           "# The two threads' operations, and whether their results are checked.\nPAIRS = [\n%s]\n\n\n%s",
           list, line + strlen(PAIRS_LINE));
    return text;
}

static bool is_not_atomic(const struct finding *finding) {
    return starts_with(finding->signature, "exception:NotAtomic");
}

static bool is_known(const struct target_result *entry, const struct finding *finding) {
    for (size_t i = 0; i < entry->finding_count; i++)
        if (strcmp(entry->findings[i].fingerprint, finding->fingerprint) == 0 && finding->conflict_count &&
            entry->findings[i].conflict_count &&
            strcmp(entry->findings[i].conflicts->what, finding->conflicts->what) == 0)
            return true;
    return false;
}

static char *file_name_of(const struct target_result *entry, const struct method_pair *pair) {
    char *name = format("%s-%s-%s", entry->name, entry->pairs.called.items[pair->first],
                        entry->pairs.called.items[pair->second]);
    for (char *letter = name; (letter = strpbrk(letter, "/()<> "));)
        *letter = '_';
    return name;
}

/* Takes over the finding if it counts. */
static enum pair_result judge(const struct testing *testing, const struct method_pair *pair,
                              const char *script, struct finding *finding) {
    struct target_result *entry = testing->entry;
    if (finding->unstressed || !(finding->confirmed || finding->ignored) ||
        !(is_a_fault(finding) || is_not_atomic(finding)))
        return PAIR_UNTRIED;
    if (is_known(entry, finding))
        return PAIR_FAILED;
    AUTO_FREE char *calls = format("%s and %s on two threads", entry->pairs.called.items[pair->first],
                                   entry->pairs.called.items[pair->second]);
    enum pair_result result = is_not_atomic(finding) ? PAIR_NOT_ATOMIC : PAIR_FAILED;
    finding->script = copy_text(script);
    finding->script_command = plain_command(testing->audit, script, NULL);
    if (result == PAIR_FAILED) {
        extend(&finding->headline, " (%s)", calls);
        *APPEND(entry->findings, entry->finding_count) = *finding;
    } else {
        const char *results = finding->last_words ? strchr(finding->last_words, ' ') : NULL;
        *APPEND(entry->warnings, entry->warning_count) = (struct warning){
            GS_WARN_NOT_ATOMIC, format("%s gave%s", calls, results ? results : " what no serial order gives"),
            duplicate(finding, sizeof *finding)};
    }
    *finding = (struct finding){0};
    return result;
}

static void test_one(struct testing *testing, struct method_pair *pair, struct search search) {
    AUTO_FREE char *text = script_of(testing, (struct batch){&pair, 1}),
                   *name = file_name_of(testing->entry, pair);
    AUTO_FREE char *script = write_script(testing->audit->folder, name, text);
    struct target_result tried = test_script(testing->audit, testing->entry->name, script, search);
    bool is_kept = false;
    pair->result = tried.runs < search.runs || tried.finding_count ? PAIR_UNTRIED : PAIR_PASSED;
    for (struct finding *finding = tried.findings; finding < tried.findings + tried.finding_count;
         finding++) {
        enum pair_result result = judge(testing, pair, script, finding);
        pair->result = result > pair->result ? result : pair->result;
        is_kept |= !finding->signature;
        remove_files(finding);
    }
    if (pair->result > PAIR_PASSED)
        testing->is_blamed[pair->first] = testing->is_blamed[pair->second] = true;
    testing->findings += is_kept;
    if (!is_kept)
        unlink(script);
    take_counts(testing->entry, &tried);
    target_result_free(&tried);
}

/* A pair of two methods that have both failed already would most likely show the same race again. */
static void drop_explained(const struct testing *testing, struct batch *batch) {
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (!testing->is_blamed[batch->pairs[i]->first] || !testing->is_blamed[batch->pairs[i]->second])
            batch->pairs[kept++] = batch->pairs[i];
    batch->count = kept;
}

static void test_batch(struct testing *testing, struct batch batch) {
    struct search search = testing->audit->pair_search;
    drop_explained(testing, &batch);
    search.seconds = testing->deadline - seconds_now();
    if (!batch.count || interrupted || search.seconds <= 0 || testing->findings == MOST_FINDINGS)
        return;
    if (batch.count == 1) {
        double start = seconds_now();
        unsigned before = testing->findings;
        test_one(testing, *batch.pairs, search);
        /* The time that it takes to explain a finding is not the type's. */
        testing->deadline += testing->findings > before ? seconds_now() - start : 0;
        return;
    }
    AUTO_FREE char *text = script_of(testing, batch);
    struct target_result tried = screen(testing->audit, testing->entry->name, text, search);
    bool failed = tried.finding_count, passed = !failed && tried.runs == search.runs;
    take_counts(testing->entry, &tried);
    target_result_free(&tried);
    for (size_t i = 0; i < batch.count && passed; i++)
        batch.pairs[i]->result = PAIR_PASSED;
    if (failed) {
        test_batch(testing, (struct batch){batch.pairs, batch.count / 2});
        test_batch(testing, (struct batch){batch.pairs + batch.count / 2, batch.count - batch.count / 2});
    }
}

void test_pairs(const struct audit *audit, const json_t *sharing, struct target_result *entry) {
    struct method_pairs *pairs = &entry->pairs;
    struct testing testing = {.audit = audit,
                              .operations = json_object_get(sharing, "operations"),
                              .script = text_of(sharing, "script"),
                              .entry = entry,
                              .deadline = seconds_now() + audit->pair_search.seconds};
    json_t *item;
    size_t index;
    json_array_foreach (testing.operations, index, item)
        strings_add(&pairs->called, "%s", text_of(item, "name"));
    strings_from_json(json_object_get(sharing, "uncalled"), &pairs->uncalled);
    json_array_foreach (json_object_get(sharing, "pairs"), index, item)
        *APPEND(pairs->items, pairs->count) =
            (struct method_pair){json_integer_value(json_array_get(item, 0)),
                                 json_integer_value(json_array_get(item, 1)), PAIR_UNTRIED};
    testing.is_blamed = allocate(pairs->called.count + 1);
    for (size_t start = 0; start < pairs->count; start += PAIRS_IN_A_SCRIPT) {
        struct method_pair *chosen[PAIRS_IN_A_SCRIPT];
        struct batch batch = {chosen, 0};
        for (; batch.count < PAIRS_IN_A_SCRIPT && start + batch.count < pairs->count; batch.count++)
            chosen[batch.count] = &pairs->items[start + batch.count];
        test_batch(&testing, batch);
    }
    free(testing.is_blamed);
}
