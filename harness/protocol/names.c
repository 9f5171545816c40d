#include "protocol/names.h"

#include <string.h>

#define X(name, text, ...) text,
const char *const gs_event_names[] = {GS_EVENTS(X) GS_MARKS(X)};
const char *const gs_strategy_names[] = {GS_STRATEGIES(X)};
const char *const gs_failure_names[] = {GS_FAILURE_KINDS(X)};
const char *const gs_warning_names[] = {GS_WARNING_KINDS(X)};
const char *const gs_note_names[] = {GS_NOTE_KINDS(X)};
const char *const gs_wait_names[] = {GS_WAIT_KINDS(X)};
const char *const gs_stop_moment_names[] = {GS_STOP_MOMENTS(X)};
#undef X
const char *const gs_action_names[] = {"switch", "stall", "collect", "stop", "check"};
const char *const gs_phase_names[] = {"import", "run", "Py_Finalize", "exit()"};

int gs_name_index(const char *const *names, size_t count, const char *name) {
    for (size_t i = 0; name && i < count; i++)
        if (strcmp(names[i], name) == 0)
            return (int)i;
    return -1;
}
