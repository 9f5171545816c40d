/* Campaigns on the scripts that an audit has written. */
#include "audit/audit.h"
#include "search/fuzz.h"

#include <stdlib.h>
#include <unistd.h>

char *write_script(const char *folder, const char *name, const char *text) {
    struct problem problem = {0};
    char *path = format("%s/%s.py", folder, name);
    if (!write_text_file(path, text, &problem))
        die(problem.status, "%s", problem.message);
    return path;
}

struct target_result test_script(const struct audit *audit, const char *name, const char *path,
                                 struct search search, const char *corpus) {
    struct target_result result = {.name = copy_text(name)};
    struct spec spec = *audit->spec;
    struct target target;
    spec.words = (struct strings){0};
    spec.directory = audit->scratch;
    strings_add(&spec.words, "%s", path);
    strings_add(&spec.words, "1");
    if (target_prepare(&spec, search.out, &target, &result.skipped)) {
        free(target.name);
        target.name = copy_text(base_name(path));
        keep_files_inside(audit, &target);
        /* What its Python code shares is ours. */
        struct source source = seeded_source;
        source.allows_aim = false;
        if (corpus)
            run_fuzz_campaign(&target, &search, &(struct fuzz_settings){.corpus = corpus}, &result);
        else
            run_campaign(&target, &search, &source, &result);
        audit->review(&result);
    }
    target_free(&target);
    strings_free(&spec.words);
    empty_scratch(audit);
    return result;
}

struct target_result screen(const struct audit *audit, const char *name, const char *text,
                            struct search search, const char *corpus) {
    AUTO_FREE char *path = write_script(audit->work, "screen-script", text);
    search.only_detect = true;
    search.keep_going = false;
    search.ignored = (struct strings){0};
    return test_script(audit, name, path, search, corpus);
}

void take_counts(struct target_result *entry, const struct target_result *tried) {
    entry->seconds += tried->seconds;
    entry->choices += tried->choices;
    entry->native_runs += tried->native_runs;
    entry->runs = tried->runs > entry->runs ? tried->runs : entry->runs;
    entry->schedules = tried->schedules > entry->schedules ? tried->schedules : entry->schedules;
    entry->threads = tried->threads > entry->threads ? tried->threads : entry->threads;
    if (tried->finalized_runs > entry->finalized_runs)
        entry->finalized_runs = tried->finalized_runs;
    if (!entry->python_version)
        entry->python_version = copy_text(tried->python_version);
    if (tried->skipped.message && !interrupted)
        add_note(entry, GS_NOTE_UNSEARCHED, "One of its scripts could not be tested: %s",
                 tried->skipped.message);
    /* These two would be about one script, and not about the type. */
    for (size_t i = 0; i < tried->note_count; i++)
        if (tried->notes[i].kind != GS_NOTE_FEW_RUNS && tried->notes[i].kind != GS_NOTE_ONE_THREAD)
            add_note(entry, tried->notes[i].kind, "%s", tried->notes[i].summary);
}

bool is_a_fault(const struct finding *finding) {
    return finding->kind != GS_FAIL_EXCEPTION && finding->kind != GS_FAIL_EXIT_STATUS;
}

void remove_files(const struct finding *finding) {
    if (finding->replay)
        unlink(finding->replay);
    if (finding->output_file)
        unlink(finding->output_file);
    if (finding->input_file)
        unlink(finding->input_file);
}

char *plain_command(const struct audit *audit, const char *script, const char *option) {
    AUTO_FREE char *program = shell_quote(audit->spec->python ? audit->spec->python : embedded_interpreter());
    AUTO_FREE char *file = shell_quote(script);
    return format("%s %s%s%s", program, option ? option : "", option ? " " : "", file);
}
