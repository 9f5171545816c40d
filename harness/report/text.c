/* The report on the terminal. */
#include "protocol/names.h"
#include "report/report.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_FRAMES 14
#define LONGEST_FOLDED_CYCLE 4
#define WIDEST_ACTION 64
#define LINE_WIDTH 110
#define RIGHT_COLUMN 32 /* The two columns of a race may overlap, since each line has only one of them. */

char *target_label(const char *name, const char *variant) {
    return variant ? format("%s/%s", name, variant) : copy_text(name);
}

char *finding_summary(const struct finding *finding) {
    return finding->last_words ? format("%s: %s", finding->headline, finding->last_words)
                               : copy_text(finding->headline);
}

static void add_paragraph(char **text, const char *label, const char *words) {
    while (*words) {
        size_t length = strcspn(words, "\n"), room = LINE_WIDTH - 10;
        const char *space = length > room ? memrchr(words, ' ', room) : NULL;
        length = space ? (size_t)(space - words) : length;
        extend(text, "  %-7s %.*s\n", label, (int)length, words);
        words += length + (words[length] != 0);
        label = "";
    }
}

static void add_access(char **text, const struct access_view *access, int thread_width) {
    if (access->thread)
        extend(text, "            %-*s  %-9s  %s\n", thread_width, access->thread, access_verbs[access->kind],
               access->where);
}

static void add_conflict(char **text, const struct conflict_view *conflict, bool with_accesses) {
    size_t width = conflict->allocation.thread ? strlen(conflict->allocation.thread) : 0;
    for (const struct access_view *access = conflict->accesses; access < conflict->accesses + 2; access++)
        width = strlen(access->thread) > width ? strlen(access->thread) : width;
    extend(text, "  Race    on %s (%s)\n", conflict->what,
           conflict->verified ? "verified" : "not verified: no experiment could reverse it");
    if (!with_accesses)
        return;
    add_access(text, &conflict->allocation, (int)width);
    add_access(text, &conflict->accesses[0], (int)width);
    add_access(text, &conflict->accesses[1], (int)width);
}

/* The window's thread has the left column, and the others share the right one. */
static void add_steps(char **text, const struct race_view *race) {
    const struct story_line *end = race->steps + race->step_count;
    const char *left = race->window.thread ? race->window.thread : race->steps->thread, *right = NULL;
    int action_width = 0;
    for (const struct story_line *step = race->steps; step < end; step++) {
        action_width = (int)strlen(step->action) > action_width ? (int)strlen(step->action) : action_width;
        right = right || strcmp(step->thread, left) == 0 ? right : step->thread;
    }
    int indent = (int)strlen(left) + 2 > RIGHT_COLUMN ? (int)strlen(left) + 2 : RIGHT_COLUMN;
    extend(text, "  %-*s%s\n", right ? indent : 0, left, right ? right : "");
    for (const struct story_line *step = race->steps; step < end; step++) {
        bool is_left = strcmp(step->thread, left) == 0;
        if (!is_left && right && strcmp(step->thread, right) != 0)
            extend(text, "  %*s%s\n", indent, "", right = step->thread);
        extend(text, "  %*s%-*s   %s\n", is_left ? 0 : indent, "", action_width, step->action, step->place);
    }
    extend(text, "\n");
}

static void add_race(char **text, const struct finding *finding) {
    const struct window_view *window = &finding->race.window;
    if (finding->race.step_count)
        add_steps(text, &finding->race);
    for (size_t i = 0; i < finding->conflict_count; i++)
        if (!finding->race.step_count || !i ||
            strcmp(finding->conflicts[i].what, finding->conflicts->what) != 0)
            add_conflict(text, &finding->conflicts[i], !finding->race.step_count);
    if (window->thread)
        extend(text, "  Window  %s, from %s to %s\n", window->function, window->start, window->end);
}

char *finding_explanation(const struct finding *finding) {
    int thread_width = 0, action_width = 0;
    char *text = copy_text("");
    for (const struct story_line *line = finding->story; line < finding->story + finding->story_count;
         line++) {
        int thread = (int)strlen(line->thread), action = (int)strlen(line->action);
        thread_width = thread > thread_width ? thread : thread_width;
        action_width = action > action_width && action <= WIDEST_ACTION ? action : action_width;
    }
    for (const struct story_line *line = finding->story; line < finding->story + finding->story_count;
         line++) {
        extend(&text, "  %-*s  %-*s", thread_width, line->thread, *line->place ? action_width : 0,
               line->action);
        if (*line->place && strlen(line->action) > WIDEST_ACTION)
            extend(&text, "\n  %*s", thread_width + 2 + action_width, "");
        extend(&text, "%s%s\n", *line->place ? "   " : "", line->place);
    }
    if (finding->story_count)
        extend(&text, "\n");
    add_race(&text, finding);
    if (finding->cause)
        add_paragraph(&text, "Cause", finding->cause);
    if (finding->unstressed)
        add_paragraph(&text, "Note", "It fails with nothing forced, so it needs no rare schedule.");
    return text;
}

/* How many times the `period` lines from `start` follow each other. */
static size_t repetitions(const struct strings *lines, size_t start, size_t period) {
    size_t end = start + period;
    while (end < lines->count && strcmp(lines->items[end], lines->items[end - period]) == 0)
        end++;
    return (end - start) / period;
}

static void add_frames(char **text, const char *label, const struct frames *frames) {
    struct strings lines = {0};
    for (const struct frame *frame = frames->items; frame < frames->items + frames->count; frame++) {
        AUTO_FREE char *line = describe_frame(frame);
        bool nameless = frame->module && !frame->function && is_interpreter_module(frame->module);
        if (!nameless || frame == frames->items)
            strings_add(&lines, "%s", line);
    }
    size_t at = 0;
    for (size_t shown = 0; at < lines.count && shown < MOST_FRAMES;) {
        size_t period = 1;
        while (period <= LONGEST_FOLDED_CYCLE &&
               (at + period > lines.count || repetitions(&lines, at, period) < 3))
            period++;
        size_t times = period > LONGEST_FOLDED_CYCLE ? 1 : repetitions(&lines, at, period);
        period = times == 1 ? 1 : period;
        for (size_t i = 0; i < period; i++)
            extend(text, "    %-7s %s\n", shown++ ? "" : label, lines.items[at + i]);
        if (times > 1)
            extend(text, "            (the last %zu frame%s, %zu more times)\n", period, plural(period),
                   times - 1);
        at += period * times;
    }
    if (at < lines.count)
        extend(text, "            (%zu more)\n", lines.count - at);
    strings_free(&lines);
}

static void add_access_stack(char **text, const struct access_view *access, const char *what) {
    if (!access->stack.native.count && !access->stack.python.count)
        return;
    extend(text, "\n  %s (as it %s %s)\n", access->thread, access_verbs[access->kind], what);
    add_frames(text, "Python", &access->stack.python);
    add_frames(text, "Native", &access->stack.native);
}

static char *finding_stacks(const struct finding *finding) {
    char *text = copy_text("");
    if (finding->conflict_count) {
        add_access_stack(&text, &finding->conflicts->accesses[0], finding->conflicts->what);
        add_access_stack(&text, &finding->conflicts->accesses[1], finding->conflicts->what);
        add_access_stack(&text, &finding->conflicts->allocation, finding->conflicts->what);
    }
    for (const struct thread_view *thread = finding->threads;
         thread < finding->threads + finding->thread_count; thread++) {
        extend(&text, "\n  %s (%s)\n", thread->name, thread->state);
        add_frames(&text, "Python", &thread->stack.python);
        add_frames(&text, "Native", &thread->stack.native);
    }
    return text;
}

char *replay_command(const struct finding *finding) {
    AUTO_FREE char *command = shell_quote(command_name()), *file = shell_quote(finding->replay);
    return format("%s replay %s%s", command, *file == '-' ? "./" : "", file);
}

static char *describe_replay(const struct finding *finding) {
    AUTO_FREE char *command = replay_command(finding);
    if (finding->chaos_tries)
        return format("%s   (chaos mode, so statistical: %u of %u replays failed)", command,
                      finding->chaos_hits, finding->chaos_tries);
    return format("%s   (%u preemption%s, %u collection%s; %s)", command, finding->preemptions,
                  plural(finding->preemptions), finding->collections, plural(finding->collections),
                  finding->confirmed ? "confirmed" : "NOT confirmed by a new process");
}

static void print_safely(FILE *out, const char *text) {
    AUTO_FREE char *safe = printable(text);
    fputs(safe, out);
}

static void print_verdict(FILE *out, const struct target_result *target, const char *verdict, bool good) {
    AUTO_FREE char *label = target_label(target->name, target->variant);
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    bool colour =
        isatty(fileno(out)) && !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
    print_safely(out, label);
    fprintf(out, "  %s%s%s",
            !colour ? ""
            : good  ? "\033[1;32m"
                    : "\033[1;31m",
            verdict, colour ? "\033[0m" : "");
}

static void print_finding(FILE *out, const struct target_result *target, const struct finding *finding) {
    print_verdict(out, target, finding->ignored ? "ignored" : "FAILED",
                  finding->ignored || target->expect == EXPECT_FAILURE);
    AUTO_FREE char *text = format(" on run %lu (%.1f s)", finding->first_run, finding->first_seconds);
    if (finding->count > 1)
        extend(&text, " and %lu more", finding->count - 1);
    AUTO_FREE char *race = describe_race(finding);
    extend(&text, "%s: %s%s%s\n", target->expect == EXPECT_FAILURE ? ", as expected" : "", race ? race : "",
           race ? "\n  " : "", finding->headline);
    if (finding->last_words)
        extend(&text, "  %s\n", finding->last_words);
    if (!finding->ignored) {
        AUTO_FREE char *explanation = finding_explanation(finding), *stacks = finding_stacks(finding);
        AUTO_FREE char *replay = finding->replay ? describe_replay(finding) : NULL;
        extend(&text, "\n%s", explanation);
        extend(&text, "  Replay  %s\n", replay ? replay : "none was saved");
        if (finding->script_command)
            extend(&text, "  Script  %s\n", finding->script_command);
        if (finding->output_file)
            extend(&text, "  Output  %s\n", finding->output_file);
        if (finding->input_file)
            extend(&text, "  Input   %s\n", finding->input_file);
        extend(&text, "  Id      %s\n%s\n", finding->fingerprint, stacks);
        if (finding->script_text)
            extend(&text, "  Script  %s\n\n%s\n", finding->script ? finding->script : "(not saved)",
                   finding->script_text);
    }
    print_safely(out, text);
}

static char *describe_coverage(const struct target_result *target) {
    char *text =
        format(" after %lu run%s (%.1f s): %lu distinct schedule%s, %u thread%s, %u collection site%s, "
               "%lu run%s through exit",
               target->runs, plural(target->runs), target->seconds, target->schedules,
               plural(target->schedules), target->threads, plural(target->threads), target->collection_sites,
               plural(target->collection_sites), target->finalized_runs, plural(target->finalized_runs));
    if (target->chaos_runs)
        extend(&text, ", %lu in chaos mode", target->chaos_runs);
    if (target->python_conflicts)
        extend(&text, "; tried both orders of %u of %u conflict%s", target->python_conflicts_tried,
               target->python_conflicts, plural(target->python_conflicts));
    if (target->native_conflicts)
        extend(&text, "; tried %u of %u conflict%s in native code, in %lu more run%s",
               target->native_conflicts_tried, target->native_conflicts, plural(target->native_conflicts),
               target->native_runs, plural(target->native_runs));
    extend(&text, "\n");
    if (target->expect == EXPECT_FAILURE)
        add_paragraph(&text, "Note", "A failure was expected.");
    if (!target->choices && !target->chaos_runs && !has_note(target, GS_NOTE_ONE_THREAD))
        add_paragraph(&text, "Note",
                      "There was nothing to interleave: no two threads could ever run at once.");
    if (target->why_cold && !has_note(target, GS_NOTE_COLD))
        extend(&text, "  Note    Each run was a new process, which is slower, because %s at the snapshot.\n",
               target->why_cold);
    return text;
}

void print_target(FILE *out, const struct target_result *target, bool strict) {
    AUTO_FREE char *text = copy_text("");
    for (size_t i = 0; i < target->finding_count; i++)
        print_finding(out, target, &target->findings[i]);
    if (target->skipped.message) {
        print_verdict(out, target, "NOT TESTED", false);
        extend(&text, ": %s\n", target->skipped.message);
    } else if (!target_failed(target, false)) {
        AUTO_FREE char *coverage = describe_coverage(target);
        print_verdict(out, target, target_failed(target, strict) ? "WARNED" : "clean",
                      target_as_expected(target, strict));
        extend(&text, "%s", coverage);
    }
    for (size_t i = 0; i < target->note_count; i++)
        add_paragraph(&text, "Note", target->notes[i].summary);
    if (target->note)
        add_paragraph(&text, "Note", target->note);
    for (size_t i = 0; i < target->warning_count; i++) {
        AUTO_FREE char *warning =
            format("%s: %s", gs_warning_names[target->warnings[i].kind], target->warnings[i].summary);
        add_paragraph(&text, "Warning", warning);
    }
    print_safely(out, text);
    fflush(out);
}
