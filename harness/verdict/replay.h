/* Replay files: all that it takes to make one failure again. docs/reference.md has the format. */
#ifndef GS_VERDICT_REPLAY_H
#define GS_VERDICT_REPLAY_H

#include "findings/finding.h"
#include "workers/worker.h"

#define REPLAY_FORMAT 2 /* the newest */
#define MOST_CPUS 1024  /* the most processors that a program may be shown: as many as a cpu_set_t holds */

/* An override or a check, with what a person needs to be told if it does not fit. */
struct replay_entry {
    struct gs_override override;
    char *thread, *next_thread; /* creation paths */
    uint64_t step;
    char *where;
};

struct replay {
    struct spec spec;
    struct gs_settings settings;
    struct gs_plan plan;
    struct limits limits;
    struct replay_entry *entries;
    size_t entry_count;
    char *fingerprint; /* NULL in a file that is older than fingerprints */
    char *signature, *summary, *python_version;
    char *other_processor; /* on which it was made; NULL if that is this one */
    unsigned attempts;     /* 1 if it is exact; else how many runs it may take */
};

/* replay_file.c. Free the replay even if reading fails. */
bool replay_read(const char *path, struct replay *replay, struct problem *problem);
bool replay_write(const char *path, const struct replay *replay, struct problem *problem);
void replay_free(struct replay *replay);

/* replay_stops.c: the fields of a stop. Reading one adds its instruction to the plan. */
json_t *stop_to_json(const struct gs_plan *plan, uint64_t argument);
bool stop_from_json(json_t *object, struct gs_plan *plan, uint64_t *argument);
/* Refuses a run in which the library of one of the replay's stops was another build. */
bool has_recorded_libraries(const struct replay *replay, const struct outcome *outcome,
                            struct problem *problem);

/* replay.c */
/* The overrides of a run and, if it was traced and can repeat exactly, checks along its way. */
void replay_take_entries(struct replay *replay, const struct outcome *outcome);
struct schedule replay_schedule(const struct replay *replay, bool with_checks);
/* Makes the run in a new process, with no fork. `result` gets its failure, or why it could not be made. */
void replay_run(const struct replay *replay, const struct target *target, bool debugger,
                struct target_result *result);
/* Tracing slows a run, and must not make it count as hung. So a hang is not traced, and any other traced run
 * gets more time. */
bool is_worth_tracing(const char *signature);
struct limits limits_when_traced(struct limits limits, const char *signature);
/* Where the plan's table has the instruction, or else its first free slot; GS_MAX_INSTRUCTIONS if it is full.
 */
unsigned slot_of_instruction(const struct gs_plan *plan, const struct gs_instruction *instruction);

#endif
