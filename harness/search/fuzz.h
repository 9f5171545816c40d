/* A campaign whose schedules come from libFuzzer. Each job has a libFuzzer process at the other end of a
 * socket (protocol/fuzz.h), which only mutates inputs and keeps the corpus. Runs, limits and failures stay
 * with the campaign, so they are the same as in any other. */
#ifndef GS_SEARCH_FUZZ_H
#define GS_SEARCH_FUZZ_H

#include "search/campaign.h"

struct fuzz_settings {
    const char *corpus; /* we start a libFuzzer for each job; NULL if one has started us */
    int link;           /* the socket to a libFuzzer that has started us */
    bool blind;         /* hide the counters from libFuzzer, to measure what they are worth */
};

/* fuzz.c */
/* As run_campaign(), and saves the input of each finding beside its replay. */
void run_fuzz_campaign(struct target *target, const struct search *search,
                       const struct fuzz_settings *settings, struct target_result *result);

/* fuzz_link.c */
struct fuzz_link {
    int socket;      /* -1 before the start */
    pid_t pid;       /* of a libFuzzer that we started, or 0 */
    int log;         /* a file with what that libFuzzer prints */
    bool answered;   /* it has had the feedback of its last input */
    bool ended;      /* it has closed the socket */
    bool takes_data; /* The program is a harness. */
};

/* Builds the schedule target, if that is not done. */
bool build_libfuzzer(struct problem *problem);
/* `corpus` has libFuzzer's arguments that name it. */
void link_start(struct fuzz_link *link, const struct strings *corpus, const struct search *search,
                unsigned job);
/* Answers the last input. NULL says that it did nothing, which keeps it out of the corpus. */
void link_answer(struct fuzz_link *link, struct gs_feedback *feedback);
bool link_receive(struct fuzz_link *link, const struct worker *worker, struct gs_fuzz_request *request);
/* Ends a libFuzzer that we started, and says so in `problem` if it had ended by itself. */
void link_finish(struct fuzz_link *link, struct problem *problem);

/* fuzz_corpus.c */
struct corpus {
    char *folder;
    char *own_folder;         /* where libFuzzer writes; for a harness it is hidden in `folder` */
    struct strings arguments; /* for libFuzzer */
    uint64_t input_count;
};
struct corpus corpus_open(const char *folder, const struct target *target, bool is_of_harness,
                          struct target_result *result);
/* Moves a harness's new inputs that have no rules to where plain Atheris finds them. */
void corpus_close(struct corpus *corpus);

/* fuzz_crashes.c */
/* For each distinct failure, the shortest input found that causes it. */
struct crashes;
struct crashes *crashes_new(const struct search *search);
/* It may replace the outcome by that of a shorter input. */
void keep_crash(struct crashes *crashes, struct worker *worker, struct limits limits,
                struct outcome *outcome);
/* Saves the input of each finding beside its replay, and frees the crashes. */
void save_crashes(struct crashes *crashes, bool are_of_harness, struct target_result *result);

/* fuzz_plan.c */
/* An input names places in the code by hashes of Python strings. Those depend on the hash seed, which comes
 * from the entropy, so all runs have the same entropy and a corpus keeps its meaning. */
#define FUZZ_ENTROPY 1
/* `data` is as in the plan. */
struct schedule schedule_of_input(const struct search *search, const struct gs_input *input, uint32_t data);

/* fuzz_packing.c */
/* Makes an input that repeats a schedule of given overrides. Returns false if that does not fit. */
bool pack_schedule(const struct schedule *schedule, struct gs_input *input);
/* If the plan's input was made so, this puts its schedule in the place of `schedule` and returns true. */
bool unpack_schedule(struct schedule *schedule);

#endif
