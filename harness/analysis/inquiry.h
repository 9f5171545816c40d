/* Private to this folder: one failed run under examination. Each family of failures has one file with two
 * functions. The first names the failure; the second tells its story, and claims only what the log shows. */
#ifndef GS_ANALYSIS_INQUIRY_H
#define GS_ANALYSIS_INQUIRY_H

#include "analysis/finding.h"

struct inquiry {
    const struct outcome *outcome;
    const struct gs_channel *channel;
    const struct gs_failure_record *failure; /* never NULL, but all zero if the runtime logged none */
    const struct gs_dump_record *dump;       /* of the failing thread, or NULL */
    struct stack stack;                      /* the same */
    struct symbols *symbols;
    struct finding finding;
};

/* story.c */
#define AT_THE_END UINT64_MAX
char *thread_name(struct inquiry *inquiry, uint32_t thread);
/* Adds a line. Lines are sorted by `order`, a record's offset in the log; equal ones keep their sequence. */
PRINTF_LIKE(5)
void tell(struct inquiry *inquiry, uint64_t order, uint32_t thread, const struct stack *stack,
          const char *action, ...);
/* The same at a logged stack. */
void tell_at(struct inquiry *inquiry, uint64_t order, uint32_t thread, gs_ref stack, const char *action);
uint64_t order_of(const struct inquiry *inquiry, const void *record);
/* The last traced event of that kind; `thread` and `object` may be 0 for any. */
const struct gs_event_record *last_event(const struct inquiry *inquiry, uint32_t what, uint32_t thread,
                                         uint64_t object);
char *place_of_ref(struct inquiry *inquiry, gs_ref stack);
/* Includes the thread's stacks in the report. */
void show_thread(struct inquiry *inquiry, uint32_t thread);
/* The one thread, other than `except`, with `address` in its registers or on its stack; else 0. */
uint32_t thread_that_knows(const struct inquiry *inquiry, uint64_t address, uint32_t except);
/* " during Py_Finalize" and the like; "" for the run itself. */
const char *during_phase(const struct inquiry *inquiry);
/* Sets the signature from the kind and the parts that are not empty. */
void sign(struct inquiry *inquiry, const char *first, const char *second, const char *third);

/* timeline.c: `finding` has its story, which may be from another trace of the inquiry's run. */
void add_timeline(struct inquiry *inquiry, struct finding *finding);
/* excerpts.c */
/* The text of a source file that the program has named; NULL unless it is a plain file of modest size. */
char *read_source(const char *path);
void add_excerpts(struct finding *finding);
void excerpts_free(struct finding *finding);

/* fingerprint.c: for a finding that has its signature. */
char *fingerprint_of(struct inquiry *inquiry);

/* timeouts.c: how to say that a stall made one of the program's timeouts expire; NULL if nothing suggests it.
 */
char *suspect_a_timeout(struct inquiry *inquiry);

/* forced.c */
enum gs_action forced_action(const struct gs_event_record *event);
enum gs_event forced_moment(const struct gs_event_record *event);
void tell_forced_events(struct inquiry *inquiry);
/* What the forced events say of the cause, or NULL if there are none or too many. */
char *cause_from_forced_events(struct inquiry *inquiry);

void name_double_dealloc(struct inquiry *inquiry);
void tell_double_dealloc(struct inquiry *inquiry);
void name_use_after_free(struct inquiry *inquiry);
void tell_use_after_free(struct inquiry *inquiry);
void name_no_gil(struct inquiry *inquiry);
void tell_no_gil(struct inquiry *inquiry);
void name_wait(struct inquiry *inquiry); /* decides between a deadlock and a hang */
void tell_wait(struct inquiry *inquiry);
void name_crash(struct inquiry *inquiry); /* hands over to another kind where the fault shows its cause */
void tell_crash(struct inquiry *inquiry);
void name_exception(struct inquiry *inquiry);
void tell_exception(struct inquiry *inquiry);
void name_exit_status(struct inquiry *inquiry);
void tell_exit_status(struct inquiry *inquiry);

/* crash.c, for the kinds that a crash can turn out to be. */
/* The library of the innermost native frame that is the program's own, or else "python" or "". */
char *culprit_module(const struct inquiry *inquiry);
char *cause_at_exit(struct inquiry *inquiry);
const char *innermost_function(const struct stack *stack);
const struct gs_unload_record *unloaded_library(const struct inquiry *inquiry);
/* finding.c */
char *find_last_words(const struct outcome *outcome);

#endif
