/* The table at the end of an audit, in which each target is a type. */
#include "protocol/names.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>

#define WIDEST_NAME 48
#define WIDEST_DETAIL 100

enum verdict { FAILED, IGNORED, TESTED, NOT_CONSTRUCTIBLE, NOT_TESTED, VERDICTS };
static const char *const verdict_names[] = {"failed", "ignored", "tested", "not constructible", "not tested"};

static enum verdict verdict_of(const struct target_result *type, bool strict) {
    if (target_failed(type, strict))
        return FAILED;
    if (type->skipped.message)
        return type->skipped.status == EXIT_INTERRUPTED ? NOT_TESTED : NOT_CONSTRUCTIBLE;
    return type->finding_count ? IGNORED : TESTED;
}

static void add_coverage(char **text, const struct method_teams *teams) {
    size_t pairs = 0, triples = 0, count = teams->called.count;
    for (const struct method_team *team = teams->items; team < teams->items + teams->count; team++)
        *(team->size == 2 ? &pairs : &triples) += team->result != TEAM_UNTRIED;
    AUTO_FREE char *uncalled = strings_join(&teams->uncalled, ", ");
    if (count)
        extend(text, "  On two threads: %zu of the %zu pair%s of %zu method%s; on three: %zu triple%s\n",
               pairs, count * (count + 1) / 2, plural(count), count, plural(count), triples, plural(triples));
    if (teams->uncalled.count)
        extend(text, "  Could not call: %.*s%s\n", WIDEST_DETAIL, uncalled,
               strlen(uncalled) > WIDEST_DETAIL ? "..." : "");
}

static void add_warning_line(char **text, const struct warning *warning) {
    const struct finding *finding = warning->finding;
    extend(text, "  Warning %s: %s\n", gs_warning_names[warning->kind], warning->summary);
    if (finding && finding->conflict_count)
        extend(text, "    Race    on %s: %s, and %s\n", finding->conflicts->what,
               finding->conflicts->accesses[0].where, finding->conflicts->accesses[1].where);
    AUTO_FREE char *replay = finding && finding->replay ? replay_command(finding) : NULL;
    if (replay)
        extend(text, "    Replay  %s\n    Script  %s\n", replay, finding->script_command);
}

static void add_row(char **text, const struct target_result *type, enum verdict verdict, int width) {
    AUTO_FREE char *detail = NULL;
    for (const struct finding *found = type->findings; found < type->findings + type->finding_count; found++)
        extend(&detail, "%s%s%s", detail ? ", " : "", gs_failure_names[found->kind],
               found->phase >= GS_PHASE_FINALIZE ? " at exit" : "");
    if (!detail)
        detail = copy_text(type->skipped.message ? type->skipped.message : type->made_by);
    extend(text, "%-*s  %-17s  %.*s%s\n", width, type->name, verdict_names[verdict], WIDEST_DETAIL, detail,
           strlen(detail) > WIDEST_DETAIL ? "..." : "");
    add_coverage(text, &type->teams);
    if (type->note && !type->finding_count)
        extend(text, "  %s\n", type->note);
    for (size_t i = 0; i < type->warning_count; i++)
        if (!type->finding_count || type->warnings[i].finding)
            add_warning_line(text, &type->warnings[i]);
}

static bool shares_note(const struct target_result *type, const char *summary) {
    for (size_t i = 0; i < type->note_count; i++)
        if (strcmp(type->notes[i].summary, summary) == 0)
            return true;
    return false;
}

/* Most notes hold for many types, so each is given once, with the first type that has it. */
static void add_notes(char **text, const struct result *result) {
    const struct target_result *end = result->targets + result->target_count;
    struct strings given = {0};
    for (const struct target_result *type = result->targets; type < end; type++)
        for (const struct note *note = type->notes; note < type->notes + type->note_count; note++) {
            if (strings_contain(&given, note->summary))
                continue;
            strings_add(&given, "%s", note->summary);
            size_t others = 0;
            for (const struct target_result *other = type + 1; other < end; other++)
                others += shares_note(other, note->summary);
            extend(text, "Note on %s", type->name);
            if (others)
                extend(text, " and %zu more", others);
            extend(text, ": %s\n", note->summary);
        }
    strings_free(&given);
}

void print_type_table(FILE *out, const struct result *result, const char *note) {
    const struct target_result *end = result->targets + result->target_count;
    size_t counts[VERDICTS] = {0};
    int width = (int)strlen("Type");
    for (const struct target_result *type = result->targets; type < end; type++) {
        int length = (int)strlen(type->name);
        width = length > width && length <= WIDEST_NAME ? length : width;
    }
    AUTO_FREE char *text =
        format("%-*s  %-17s  %s\n", width, "Type", "Result", "Failure, instance or obstacle");
    for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
        for (const struct target_result *type = result->targets; type < end; type++)
            if (verdict_of(type, result->strict) == verdict) {
                add_row(&text, type, verdict, width);
                counts[verdict]++;
            }
    extend(&text, "\n%zu type%s", result->target_count, plural(result->target_count));
    for (enum verdict verdict = 0; verdict < VERDICTS; verdict++)
        if (counts[verdict])
            extend(&text, ", %zu %s", counts[verdict], verdict_names[verdict]);
    extend(&text, ".%s\n", counts[NOT_CONSTRUCTIBLE] ? " --factory FILE.py can supply more instances." : "");
    add_notes(&text, result);
    if (note)
        extend(&text, "%s\n", note);
    AUTO_FREE char *safe = printable(text);
    fputs(safe, out);
}
