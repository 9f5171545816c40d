/* One failed run under analysis, and what every story about it is made with. */
#ifndef GS_ANALYSIS_STORY_STORY_H
#define GS_ANALYSIS_STORY_STORY_H

#include "analysis/story/symbols.h"
#include "findings/finding.h"

struct failed_run {
    const struct outcome *outcome;
    const struct gs_channel *channel;
    const struct gs_failure_record *failure; /* never NULL, but all zero if the runtime logged none */
    const struct gs_dump_record *dump;       /* of the failing thread, or NULL */
    struct stack stack;                      /* of the failing thread */
    struct symbols *symbols;
    bool keeps_stacks; /* each line of the story keeps its stack, for a timeline */
    struct finding finding;
};

/* story.c */
#define AT_THE_END UINT64_MAX
char *thread_name(struct failed_run *run, uint32_t thread);
/* Adds a line. Lines are sorted by `order`, a record's offset in the log; equal ones keep their sequence. */
PRINTF_LIKE(5)
void tell(struct failed_run *run, uint64_t order, uint32_t thread, const struct stack *stack,
          const char *action, ...);
/* As tell(), with a stack from the log. */
void tell_at(struct failed_run *run, uint64_t order, uint32_t thread, gs_ref stack, const char *action);
uint64_t order_of(const struct failed_run *run, const void *record);
/* The last traced event of that kind; `thread` and `object` may be 0 for any. */
const struct gs_event_record *last_event(const struct failed_run *run, uint32_t what, uint32_t thread,
                                         uint64_t object);
char *place_of_ref(struct failed_run *run, gs_ref stack);
/* Includes the thread's stacks in the report. */
void show_thread(struct failed_run *run, uint32_t thread);
/* The only thread, other than `except`, that has `address` in its registers or on its stack. It gives 0 if
 * none or several have. */
uint32_t thread_that_knows(const struct failed_run *run, uint64_t address, uint32_t except);
/* " during Py_Finalize" and the like; "" for the run itself. */
const char *during_phase(const struct failed_run *run);
/* Sets the signature from the kind and the parts that are not empty. */
void sign(struct failed_run *run, const char *first, const char *second, const char *third);

/* advice.c: for a finding that has its conflicts and its kind of race. `library` is where the racing code is,
 * or NULL if it is the user's own. */
void set_cause_of_race(struct finding *finding, const char *facts, const char *library);

/* The window between two moments of a thread, in the innermost function that spans both; all NULL if there is
 * none, or it has no name. */
struct window_view lift_window(const char *thread, const struct frames *from, const struct frames *to);

/* files.c */
char *find_last_words(const struct outcome *outcome);
/* The text of a source file that the program has named; NULL unless it is a plain file of modest size. */
char *read_source(const char *path);

/* children.c: adds the children that exited with a status before the failure, and their exceptions. */
void tell_failed_children(struct failed_run *run);

/* forced.c */
/* In nanoseconds; 0 unless the event is a forced stall or stop. */
uint64_t forced_stall(const struct gs_event_record *event);
/* For a stop: "just before the instruction at libm.so.6+0x1234", or the like. */
char *describe_stop(const struct gs_plan *plan, uint64_t argument);
char *describe_delay(const struct gs_event_record *event);
enum gs_action forced_action(const struct gs_event_record *event);
enum gs_event forced_moment(const struct gs_event_record *event);
void tell_forced_events(struct failed_run *run);
/* What the forced events say of the cause, or NULL if there are none or too many. */
char *cause_from_forced_events(struct failed_run *run);

#endif
