/* Tests an audit's scripts from the widest to the narrowest: one for a group of types; if that fails, one for
 * each type; and if that fails, one for each lifecycle. Only the failure of a single lifecycle counts, and
 * only if plain python shows it too. */
#include "audit/audit.h"
#include "protocol/names.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_clean(const struct target_result *tried) {
    return !tried->skipped.message && !tried->finding_count && !tried->warning_count;
}

/* Gives the command with which the script fails without us, or NULL. Development mode poisons freed memory.
 */
static char *failing_command(const struct audit *audit, const struct finding *finding, const char *script,
                             const char *control) {
    static const char *const choices[] = {NULL, "-Xdev"};
    for (size_t i = 0; i < LENGTH(choices) && !interrupted; i++) {
        struct problem problem = {0};
        struct strings arguments = {0};
        strings_add(&arguments, "%s", gs_failure_names[finding->kind]);
        strings_add(&arguments, "%s", script);
        strings_add(&arguments, "%s", control);
        if (choices[i])
            strings_add(&arguments, "%s", choices[i]);
        bool fails = run_mode(audit, "audit-plain", arguments, audit->scratch, &problem);
        free(problem.message);
        if (fails)
            return plain_command(audit, script, choices[i]);
    }
    return NULL;
}

/* An instance may hold one of another type, and then shows that type's fault. The signature of a double
 * deallocation names the type at fault, so it is reported once, whichever script came upon it. */
static bool is_reported(const struct audit *audit, const struct target_result *entry,
                        const struct finding *finding) {
    for (const struct target_result *type = audit->result.targets; type <= entry; type++)
        for (size_t i = 0; i < type->finding_count; i++)
            if (type == entry ? strcmp(type->findings[i].fingerprint, finding->fingerprint) == 0
                              : finding->kind == GS_FAIL_DOUBLE_DEALLOC &&
                                    strcmp(type->findings[i].signature, finding->signature) == 0)
                return true;
    return false;
}

/* Returns whether the lifecycle gave the type a failure. */
static bool test_lifecycle(const struct audit *audit, const json_t *lifecycle, const char *control,
                           struct search search, struct target_result *entry) {
    AUTO_FREE char *script =
        write_script(audit->folder, text_of(lifecycle, "name"), text_of(lifecycle, "script"));
    struct target_result tried = test_script(audit, entry->name, script, search, NULL);
    bool failed = false, kept = false;
    for (struct finding *finding = tried.findings; finding < tried.findings + tried.finding_count;
         finding++) {
        bool fault = is_a_fault(finding) && (finding->confirmed || finding->ignored) &&
                     !is_reported(audit, entry, finding);
        char *command = fault ? failing_command(audit, finding, script, control) : NULL;
        if (command || (fault && !interrupted && (finding->ignored || audit->strict))) {
            finding->script = copy_text(script);
            finding->script_command = command;
            extend(&finding->headline, " (%s)", text_of(lifecycle, "description"));
            *APPEND(entry->findings, entry->finding_count) = *finding;
            *finding = (struct finding){0};
            failed = kept = true;
        } else if (fault && !interrupted && !entry->note) {
            AUTO_FREE char *replay = finding->replay ? replay_command(finding) : copy_text(script);
            entry->note = format("Not counted, since plain python passes the script: %s. See: %s",
                                 finding->headline, replay);
            kept = true;
        } else {
            remove_files(finding);
        }
    }
    if (!kept)
        unlink(script);
    take_counts(entry, &tried);
    target_result_free(&tried);
    return failed;
}

/* Whether the instances can be made and dropped with nothing else done to them. */
static bool passes_control(const struct audit *audit, const json_t *type, struct target_result *entry) {
    struct search search = audit->search;
    search.runs = 1;
    struct target_result tried = screen(audit, entry->name, text_of(type, "control"), search, NULL);
    if (tried.finding_count)
        refuse(&entry->skipped, EXIT_AS_EXPECTED, "fails when it is only made and dropped: %s",
               tried.findings->headline);
    else if (tried.skipped.message && !interrupted)
        refuse(&entry->skipped, EXIT_AS_EXPECTED, "%s", tried.skipped.message);
    target_result_free(&tried);
    return !entry->skipped.message;
}

/* One fault shows in many lifecycles, so testing stops at the first that fails. */
static void test_lifecycles(const struct audit *audit, const json_t *type, const char *key,
                            struct search search, struct target_result *entry) {
    AUTO_FREE char *control = write_script(audit->work, "control-script", text_of(type, "control"));
    json_t *lifecycles = json_object_get(type, key), *lifecycle;
    size_t index;
    search.seconds /= (double)json_array_size(lifecycles);
    json_array_foreach (lifecycles, index, lifecycle)
        if (interrupted || test_lifecycle(audit, lifecycle, control, search, entry))
            break;
}

static void test_during_life(const struct audit *audit, const json_t *type, struct target_result *entry) {
    struct target_result tried = screen(audit, entry->name, text_of(type, "script"), audit->search, NULL);
    take_counts(entry, &tried);
    if (!is_clean(&tried) && !interrupted && passes_control(audit, type, entry))
        test_lifecycles(audit, type, "during_life", audit->search, entry);
    if (tried.finding_count && is_a_fault(tried.findings) && !entry->finding_count && !entry->note &&
        !entry->skipped.message && !interrupted)
        entry->note = format("Not counted, since no one lifecycle shows it as this type's own: %s",
                             tried.findings->headline);
    entry->warnings = tried.warnings;
    entry->warning_count = tried.warning_count;
    tried.warnings = NULL;
    tried.warning_count = 0;
    target_result_free(&tried);
}

/* A fault at exit needs the exit to overtake one thread at one place. That is rare in a script for several
 * types, so each type is tested alone. Partial-order sampling brings it about some three times as often as
 * the usual mix of strategies does. */
static void test_at_exit(const struct audit *audit, const json_t *type, struct target_result *entry) {
    struct search search = audit->search;
    search.strategy = search.strategy ? search.strategy : GS_STRATEGY_POS;
    test_lifecycles(audit, type, "at_exit", search, entry);
}

void test_group(struct audit *audit, const json_t *group) {
    json_t *types = json_object_get(group, "types"), *type;
    struct target_result all = {0};
    size_t index;
    if (json_array_size(types) > 1 && !interrupted)
        all = screen(audit, text_of(json_array_get(types, 0), "name"), text_of(group, "script"),
                     audit->search, NULL);
    json_array_foreach (types, index, type) {
        struct target_result *entry = add_type(audit, text_of(type, "name"));
        entry->made_by = copy_text(text_of(type, "made_by"));
        if (all.runs && is_clean(&all))
            take_counts(entry, &all);
        else if (!interrupted)
            test_during_life(audit, type, entry);
        if (!entry->skipped.message) {
            test_at_exit(audit, type, entry);
            test_teams(audit, json_object_get(type, "sharing"), entry);
        }
        if (entry->finding_count)
            audit->show_entry(&audit->result, entry);
        else if (interrupted && !entry->skipped.message)
            refuse(&entry->skipped, EXIT_INTERRUPTED, "interrupted");
    }
    target_result_free(&all);
}
