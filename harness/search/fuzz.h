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
    int socket;    /* -1 before the start */
    pid_t pid;     /* of a libFuzzer that we started, or 0 */
    int log;       /* a file with what that libFuzzer prints */
    bool answered; /* it has had the feedback of its last input */
    bool ended;    /* it has closed the socket */
};

/* Builds the schedule target, if that is not done. */
bool build_libfuzzer(struct problem *problem);
void link_start(struct fuzz_link *link, const char *corpus, const struct search *search, unsigned job);
/* Answers the last input. NULL says that it did nothing, which keeps it out of the corpus. */
void link_answer(struct fuzz_link *link, const struct gs_feedback *feedback);
bool link_receive(struct fuzz_link *link, const struct worker *worker, struct gs_input *input);
/* Ends a libFuzzer that we started, and says so in `problem` if it had ended by itself. */
void link_finish(struct fuzz_link *link, struct problem *problem);

/* fuzz_packing.c */
/* Makes an input that repeats a schedule of given overrides. Returns false if that does not fit. */
bool pack_schedule(const struct schedule *schedule, struct gs_input *input);
/* If the plan's input was made so, this puts its schedule in the place of `schedule` and returns true. */
bool unpack_schedule(struct schedule *schedule);

#endif
