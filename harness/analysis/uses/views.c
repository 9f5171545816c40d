/* From a use to the words that a report has for it. */
#include "analysis/uses/uses.h"

#include <stdlib.h>
#include <string.h>

const char *name_of(const struct uses *uses, use_ref use) {
    return log_text(uses->channel, use->name);
}

const char *value_of(const struct uses *uses, use_ref use) {
    return log_text(uses->channel, use->value);
}

struct access_view view_use(const struct uses *uses, use_ref use) {
    struct failed_run run = {.channel = uses->channel, .symbols = symbols_open(uses->channel, true)};
    struct access_view view = {.kind = use->kind >= GS_USE_WRITE ? VIEW_WRITE : VIEW_READ,
                               .thread = thread_name(&run, use->thread),
                               .stack.python = parse_python_frames(uses->channel, use->python)};
    view.where = describe_place(&view.stack);
    view.value = use->kind != GS_USE_CALL && *value_of(uses, use) ? printable(value_of(uses, use)) : NULL;
    symbols_close(run.symbols);
    return view;
}

static char *describe_use(const struct uses *uses, use_ref use, bool is_pending) {
    static const char *const verbs[][2] = {[GS_USE_READ] = {"reads ", "read"},
                                           [GS_USE_TEST] = {"checks", "check"},
                                           [GS_USE_ITERATE] = {"loops over", "loop over"},
                                           [GS_USE_WRITE] = {"writes", "write"},
                                           [GS_USE_CALL] = {"calls ", "call"}};
    const char *name = name_of(uses, use), *value = value_of(uses, use);
    bool is_missing = strcmp(value, "missing") == 0;
    if (is_pending)
        return format("has yet to %s %s", verbs[use->kind][1], name);
    if (strcmp(value, "still missing") == 0)
        return format("needs  %s, which is missing", name);
    if (is_missing && use->kind == GS_USE_WRITE)
        return format("deletes %s", name);
    return format("%s %s%s%s", verbs[use->kind][0], name,
                  use->kind == GS_USE_CALL ? "."
                  : is_missing             ? ", which is "
                  : *value                 ? " = "
                                           : "",
                  value);
}

void add_step(struct finding *finding, const struct uses *uses, use_ref use, bool is_pending) {
    struct access_view view = view_use(uses, use);
    AUTO_FREE char *action = describe_use(uses, use, is_pending);
    *APPEND(finding->race.steps, finding->race.step_count) =
        (struct story_line){.thread = view.thread, .action = printable(action), .place = view.where};
    free(view.value);
    stack_free(&view.stack);
}
