/* Writes the script for a batch of teams, and decides what a failure of one team's script means. */
#include "audit/teams.h"

#include <stdlib.h>
#include <string.h>

#define TEAMS_LINE "# The teams go here.\n"

static const json_t *member_of(const struct testing *testing, const struct method_team *team, size_t side) {
    return json_array_get(testing->operations, team->members[side]);
}

enum team_result *worst_of(const struct testing *testing, const struct method_team *team, size_t side) {
    return &testing->worst[json_integer_value(json_object_get(member_of(testing, team, side), "method"))];
}

bool is_explained(const struct testing *testing, const struct method_team *team, enum team_result result) {
    size_t blamed = 0;
    for (size_t side = 0; side < team->size; side++)
        blamed += *worst_of(testing, team, side) >= result;
    return blamed >= 2;
}

static bool has_steady_results(const struct testing *testing, const struct method_team *team) {
    for (size_t side = 0; side < team->size; side++)
        if (!json_is_true(json_object_get(member_of(testing, team, side), "is_checked")))
            return false;
    return true;
}

/* Where there is no use for one more warning, the search goes on for a failure. */
static bool wants_warning(const struct testing *testing, const struct method_team *team) {
    return testing->warnings < MOST_WARNINGS && !is_explained(testing, team, TEAM_NOT_ATOMIC);
}

void mark_passed(const struct testing *testing, struct method_team *team) {
    if (team->result == TEAM_UNTRIED && (wants_warning(testing, team) || !has_steady_results(testing, team)))
        team->result = TEAM_PASSED;
}

char *script_of(const struct testing *testing, const struct batch *batch, const char *setting) {
    const char *line = strstr(testing->script, TEAMS_LINE);
    AUTO_FREE bool *is_defined = allocate(json_array_size(testing->operations));
    AUTO_FREE char *list = NULL;
    char *text = format("%.*s", (int)(line - testing->script), testing->script);
    for (size_t i = 0; i < batch->count; i++) {
        const struct method_team *team = batch->teams[i];
        for (size_t side = 0; side < team->size; side++) {
            if (!is_defined[team->members[side]])
                extend(&text, "%s", text_of(member_of(testing, team, side), "definition"));
            is_defined[team->members[side]] = true;
            extend(&list, "%s%s", side ? ", " : "    ((",
                   text_of(member_of(testing, team, side), "function"));
        }
        extend(&list, "), %s),\n",
               has_steady_results(testing, team) && wants_warning(testing, team) ? "True" : "False");
    }
    extend(&text,
           "# The threads' operations, and whether their results are checked.\nTEAMS = [\n%s]\n%s\n\n%s",
           list, setting, line + strlen(TEAMS_LINE));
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

static char *describe_team(const struct target_result *entry, const struct method_team *team) {
    char **names = entry->teams.called.items;
    const unsigned *members = team->members;
    return team->size == 2 ? format("%s and %s on two threads", names[members[0]], names[members[1]])
                           : format("%s, %s and %s on three threads", names[members[0]], names[members[1]],
                                    names[members[2]]);
}

/* A team that has given a warning may get a second script, which looks only for a failure. */
char *file_name_of(const struct target_result *entry, const struct method_team *team) {
    char *name = copy_text(entry->name);
    for (size_t side = 0; side < team->size; side++)
        extend(&name, "-%s", entry->teams.called.items[team->members[side]]);
    extend(&name, "%s", team->result == TEAM_NOT_ATOMIC ? "-unchecked" : "");
    for (char *letter = name; (letter = strpbrk(letter, "/()<> "));)
        *letter = '_';
    return name;
}

/* The same calls, which a lock keeps apart. If they fail too, the fault has nothing to do with threads. */
static bool passes_in_turn(const struct testing *testing, const struct batch *batch) {
    AUTO_FREE char *text = script_of(testing, batch, "sys.argv[2:] = [\"locked\"]\n");
    struct search search = testing->search;
    search.runs = OPENING_RUNS;
    struct target_result tried = screen(testing->audit, testing->entry->name, text, search, NULL);
    bool passed = !tried.finding_count && tried.runs;
    target_result_free(&tried);
    return passed;
}

enum team_result judge_team(struct testing *testing, const struct batch *batch, const char *script,
                            struct finding *finding) {
    struct target_result *entry = testing->entry;
    const struct method_team *team = *batch->teams;
    if (!(finding->confirmed || finding->ignored) || !(is_a_fault(finding) || is_not_atomic(finding)) ||
        !passes_in_turn(testing, batch))
        return TEAM_UNTRIED;
    if (is_known(entry, finding))
        return TEAM_FAILED;
    AUTO_FREE char *calls = describe_team(entry, team);
    enum team_result result = is_not_atomic(finding) ? TEAM_NOT_ATOMIC : TEAM_FAILED;
    finding->script = copy_text(script);
    finding->script_command = plain_command(testing->audit, script, NULL);
    if (result == TEAM_FAILED) {
        extend(&finding->headline, " (%s)", calls);
        *APPEND(entry->findings, entry->finding_count) = *finding;
        testing->failures++;
    } else {
        const char *results = finding->last_words ? strchr(finding->last_words, ' ') : NULL;
        *APPEND(entry->warnings, entry->warning_count) = (struct warning){
            GS_WARN_NOT_ATOMIC, format("%s gave%s", calls, results ? results : " what no serial order gives"),
            duplicate(finding, sizeof *finding)};
        testing->warnings++;
    }
    *finding = (struct finding){0};
    return result;
}
