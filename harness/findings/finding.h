/* What a failed run means. Reports read these structures and nothing else. */
#ifndef GS_FINDINGS_FINDING_H
#define GS_FINDINGS_FINDING_H

#include "findings/timeline.h"
#include "protocol/channel.h"

struct story_line {
    uint64_t order;
    char *thread, *action, *place;

    /* Only where timelines are wanted. */
    uint32_t thread_id;
    struct stack stack;
    struct gs_event_record after; /* that thread's last event up to this line; all zero if there is none */
    size_t moment;                /* from 1: its position in the timeline */
};

/* One wait of a deadlock. The owner in each edge is the thread of the next edge, or NULL if the owner is
 * gone. */
struct wait_edge {
    char *thread, *awaited, *owner, *place;
};

struct thread_view {
    uint32_t id;
    char *name, *state;
    struct stack stack;
};

enum access_view_kind { VIEW_READ, VIEW_WRITE, VIEW_FREE, VIEW_ALLOCATE, VIEW_KINDS };
extern const char *const access_names[VIEW_KINDS], *const access_verbs[VIEW_KINDS];

struct access_view {
    enum access_view_kind kind;
    char *thread, *where;
    struct stack stack;
    char *value; /* that was read or written, where it is known; else NULL */
};

/* Two accesses to the same memory, in the order in which the failing run made them. */
struct conflict_view {
    char *what;
    bool verified; /* In the other order, the run passes. */
    struct access_view accesses[2];
    struct access_view allocation; /* of memory that has no better name; else all zero */
};

/* Result files hold the names, so a name never changes. The words go before and after what is shared. */
#define RACE_KINDS(X)                                                               \
    X(OTHER, "other", "a race on ", "")                                             \
    X(LOST_UPDATE, "lost-update", "an update of ", " was lost")                     \
    X(CHECK_THEN_ACT, "check-then-act", "", " changed between a check and its use") \
    X(PUBLISHED_EARLY, "published-early", "", " was published before it was ready") \
    X(CHANGED_IN_LOOP, "changed-during-iteration", "", " changed during iteration") \
    X(FREED_IN_USE, "freed-in-use", "", " was freed while in use")                  \
    X(REENTERED, "reentered", "", " was re-entered from a finalizer")

enum race_kind {
#define X(name, text, before, after) RACE_##name,
    RACE_KINDS(X)
#undef X
        RACE_KIND_COUNT
};
extern const char *const race_kind_names[RACE_KIND_COUNT];

/* The stretch of one thread's work in which it must not be preempted. All NULL if no experiment found it. */
struct window_view {
    char *thread;
    char *function; /* the innermost one that spans it */
    char *start, *end;
};

struct race_view {
    enum race_kind kind;
    struct window_view window;
    struct story_line *steps; /* the accesses around the window, in order */
    size_t step_count;
};

struct finding {
    enum gs_failure_kind kind;
    enum gs_phase phase;
    char *signature;
    char *fingerprint; /* the signature, and after an @ six hexadecimal digits that tell where it failed */
    /* What an earlier release called the same failure, if that differs. An --ignore of it still holds. */
    char *former_signature;
    char *headline;   /* what happened, in our words */
    char *last_words; /* the program's own message, or NULL */
    uint32_t free_serial;
    bool is_endless; /* it is a loop that has been proved never to end */

    /* From finding_explain(). */
    struct story_line *story;
    size_t story_count;
    char *cause;           /* NULL where the evidence shows none */
    bool cause_is_general; /* it says no more than where the forced events were */
    /* Becomes the cause, if a control shows that the failure needs a stall to take time. */
    char *suspected_timeout;
    struct thread_view *threads;
    size_t thread_count;
    char *output; /* the end of what the program printed */
    struct wait_edge *cycle;
    size_t cycle_length;
    struct timeline *timeline; /* NULL unless it was wanted and the run was traced */
    struct excerpt *excerpts;
    size_t excerpt_count;
    bool is_preempted_in_native_code;

    /* From experiments. The likeliest comes first. */
    struct conflict_view *conflicts;
    size_t conflict_count;
    struct race_view race;

    /* From the campaign. */
    uint64_t first_run, count;
    double first_seconds;
    bool confirmed, unstressed, ignored;
    unsigned preemptions, collections;
    unsigned chaos_tries, chaos_hits; /* of a replay that is only statistical */
    char *replay, *output_file;

    /* From an audit: a script for a bug report, and how it fails without us. */
    char *script, *script_command;
    /* From a fuzzer, which may give a script too. */
    char *input_file, *script_text;
};

/* Whether the list holds its signature or its fingerprint. */
bool finding_is_listed(const struct finding *finding, const struct strings *list);
void conflict_view_free(struct conflict_view *conflict);
/* Removes the conflicts and the race. */
void forget_race(struct finding *finding);
/* "an update of x was lost", or the like; NULL unless the kind of race is known. */
char *describe_race(const struct finding *finding);
void excerpts_free(struct finding *finding);
void finding_free(struct finding *finding);

struct warning {
    enum gs_warning_kind kind;
    char *summary;
    struct finding *finding; /* the run that shows it, if it has a replay; else NULL */
};

/* Result files hold the names, so a name never changes. */
enum team_result { TEAM_UNTRIED, TEAM_PASSED, TEAM_NOT_ATOMIC, TEAM_FAILED, TEAM_RESULTS };
extern const char *const team_result_names[TEAM_RESULTS];

/* Which of a type's methods an audit has called from two or three threads at once. */
struct method_teams {
    struct strings called, uncalled;
    struct method_team {
        unsigned members[3], size; /* in `called`, one for each thread */
        enum team_result result;
    } * items;
    size_t count;
};

/* Something that the search left out or gave up. */
struct note {
    enum gs_note_kind kind;
    char *summary;
};

/* The run numbers first, first + step, and so on up to last. */
struct run_range {
    uint64_t first, last, step;
};

struct target_result {
    char *name, *variant;
    enum expectation expect;
    struct problem skipped; /* its message is NULL if the target was tested */
    uint64_t runs, finalized_runs, chaos_runs, schedules, choices;
    uint64_t native_runs; /* tries at conflicts in native code, which `runs` does not count */
    unsigned native_conflicts, native_conflicts_tried;
    unsigned python_conflicts, python_conflicts_tried; /* The latter were tried in both orders. */
    unsigned threads, collection_sites;
    double seconds;
    char *python_version, *why_cold;
    char *note;    /* what else the reader must know, or NULL */
    char *made_by; /* in an audit, the expression that gave the instances */
    struct method_teams teams;
    struct warning *warnings;
    size_t warning_count;
    struct note *notes;
    size_t note_count;
    struct finding *findings;
    size_t finding_count;
    struct run_range *ranges; /* which runs `runs` counts */
    size_t range_count;
};

struct shard {
    unsigned number; /* from 1 */
    bool finished;
};

struct result {
    double seconds;
    bool strict, interrupted, merged;
    struct target_result *targets;
    size_t target_count;
    char *campaign; /* the options that its shards have in common, or NULL */
    uint64_t seed;
    unsigned shards;
    struct shard *held; /* in order; one, unless results were merged */
    size_t held_count;
};

bool target_failed(const struct target_result *target, bool strict);
bool target_as_expected(const struct target_result *target, bool strict);
enum exit_status result_status(const struct result *result);
/* These two add nothing that the target has already. */
void add_warning(struct target_result *target, enum gs_warning_kind kind, const char *summary);
PRINTF_LIKE(3) void add_note(struct target_result *target, enum gs_note_kind kind, const char *summary, ...);
bool has_note(const struct target_result *target, enum gs_note_kind kind);
/* Forgets the runs made so far and what they showed, but not the findings or why the search starts again. */
void forget_runs(struct target_result *target);
void add_run_number(struct target_result *target, uint64_t number, uint64_t step);
void target_result_free(struct target_result *target);
void result_free(struct result *result);

#endif
