/* How one run ended, and checked access to its log. An outcome borrows from its worker, and is valid until
 * that worker's next run. */
#ifndef GS_PROTOCOL_OUTCOME_H
#define GS_PROTOCOL_OUTCOME_H

#include "protocol/channel.h"

enum ending {
    ENDED_BY_ITSELF,
    ENDED_STUCK, /* every process of the run waited for another */
    ENDED_TIMEOUT,
    ENDED_OUTPUT_LIMIT,
    ENDED_MEMORY_LIMIT,
    ENDED_CANCELLED, /* by us: it says nothing about the program */
};

struct outcome {
    const struct gs_channel *channel;
    enum ending ending;
    int status;   /* as from waitpid() */
    double limit; /* the limit that the run exceeded, in seconds or megabytes */
    double seconds;
    int output[2]; /* descriptors of its standard output and error */
};

bool outcome_failed(const struct outcome *outcome);
/* Whether the run went as far as it could. How far any other run got is a matter of the real clock. */
bool outcome_complete(const struct outcome *outcome);

/* The first whole record of `type` after `previous`, which may be NULL. */
const void *log_next(const struct gs_channel *channel, const void *previous, enum gs_record_type type);
#define FOR_EACH_RECORD(variable, channel, type)                 \
    for ((variable) = log_next(channel, NULL, type); (variable); \
         (variable) = log_next(channel, variable, type))

/* The text that `ref` refers to, or "" if there is none. */
const char *log_text(const struct gs_channel *channel, gs_ref ref);
const struct gs_stack_record *log_stack(const struct gs_channel *channel, gs_ref ref);
/* The creation path of a thread, or NULL. */
const char *log_thread_path(const struct gs_channel *channel, uint32_t thread);
const struct gs_dump_record *log_dump_of(const struct gs_channel *channel, uint32_t thread);
/* Whether the log grew so large that the trace left out routine events from there on. */
bool lacks_detail(const struct gs_channel *channel);
/* The failure that explains the outcome, or NULL. */
const struct gs_failure_record *log_failure(const struct outcome *outcome);
/* The thread that first raised an exception which another raised again; else 0. */
uint32_t log_origin(const struct gs_channel *channel, const struct gs_failure_record *failure);

#endif
