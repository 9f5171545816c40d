/* The protocol's numbers as words. */
#ifndef GS_PROTOCOL_NAMES_H
#define GS_PROTOCOL_NAMES_H

#include "protocol/records.h"

#include <stddef.h>

extern const char *const gs_event_names[GS_MARK_END];
extern const char *const gs_stop_moment_names[GS_STOP_MOMENT_COUNT];
extern const char *const gs_action_names[GS_ACTION_COUNT];
extern const char *const gs_strategy_names[GS_STRATEGY_COUNT];
extern const char *const gs_failure_names[GS_FAIL_KINDS];
extern const char *const gs_warning_names[GS_WARN_KINDS];
extern const char *const gs_note_names[GS_NOTE_KIND_COUNT];
extern const char *const gs_wait_names[GS_WAIT_KIND_COUNT];
extern const char *const gs_phase_names[GS_PHASES];

/* The index of `name` among `count` names, or -1. */
int gs_name_index(const char *const *names, size_t count, const char *name);

#endif
