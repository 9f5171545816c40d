#include "search/stand_in.h"

#include <stdlib.h>

/* An ordinary run gives an exact replay and a cause, so those get the first so many turns at a bug. */
#define HEAD_START 128
#define USUAL_GAP 2 /* One in so many runs is followed by one in chaos mode. */
/* Chaos mode really waits where we skip time. So the gap grows by one for each so many nanoseconds that run 1
 * skipped, and past the second figure no run is made. */
#define SKIPPED_FOR_A_GAP 10000000
#define MOST_SKIPPED 1000000000
#define GAP_STREAM 9 /* keeps the draw apart from those of the ordinary run */

struct stand_in {
    const struct search *search;
    uint64_t head_start, gap;
    const char *obstacle; /* why no run can be made, or NULL */
    _Atomic uint64_t runs;
    _Atomic bool was_slow;
};

static const char *obstacle_to(const struct search *search, const struct source *source,
                               const struct gs_channel *first) {
    if (source->next != seeded_source.next)
        return "it cannot follow a fuzzer's inputs";
    if (search->template)
        return "the tests of a suite share one process";
    if (processor_count() < 2)
        return "it needs two cores";
    return first->tally.skipped > MOST_SKIPPED ? "the program would sleep for too long" : NULL;
}

struct stand_in *stand_in_new(const struct search *search, const struct source *source,
                              const struct outcome *first) {
    const struct gs_channel *channel = first->channel;
    bool is_asked_for = search->native_races == NATIVE_RACES_ON;
    bool runs_native_code_at_once =
        channel->tally.choices &&
        (!*channel->python_version || channel->free_threaded || channel->profile.has_native_overlap);
    if (GS_OBSERVES_ACCESSES || !source->allows_native_tries || !wants_native_races(search) ||
        !(is_asked_for || runs_native_code_at_once))
        return NULL;
    struct stand_in *stand_in = allocate(sizeof *stand_in);
    uint64_t usual = search->runs && search->runs / 2 < HEAD_START ? search->runs / 2 : HEAD_START;
    stand_in->search = search;
    stand_in->head_start = is_asked_for ? 1 : usual;
    stand_in->gap = (is_asked_for ? 1 : USUAL_GAP) + channel->tally.skipped / SKIPPED_FOR_A_GAP;
    stand_in->obstacle = obstacle_to(search, source, channel);
    return stand_in;
}

bool stand_in_after(struct stand_in *stand_in, struct worker *worker, uint64_t number,
                    struct outcome *outcome) {
    const struct search *search = stand_in->search;
    if (stand_in->obstacle || stand_in->was_slow || number <= stand_in->head_start ||
        gs_mix(gs_mix(search->seed, number), GAP_STREAM) % stand_in->gap)
        return false;
    struct search in_chaos = {.seed = search->seed, .mode = MODE_CHAOS, .finalize = search->finalize};
    struct schedule schedule = plan_run(&in_chaos, number);
    *outcome = worker_run(worker, &schedule, search->limits);
    schedule_free(&schedule);
    if (outcome->ending == ENDED_CANCELLED)
        return false;
    /* The limits were set for the virtual clock, so going past one proves nothing here. */
    if (!outcome_complete(outcome)) {
        stand_in->was_slow = true;
        return false;
    }
    stand_in->runs++;
    return outcome_failed(outcome);
}

void stand_in_conclude(struct stand_in *stand_in, struct target_result *result) {
    if (!stand_in)
        return;
    uint64_t runs = stand_in->runs;
    const char *obstacle = stand_in->obstacle   ? stand_in->obstacle
                           : stand_in->was_slow ? "its run went past the limit on time or memory"
                                                : "the search was too short";
    AUTO_FREE char *instead = runs
                                  ? format("Instead, %lu more run%s in chaos mode, which finds fewer of them",
                                           runs, runs == 1 ? " was" : "s were")
                                  : format("Chaos mode did not stand in, because %s", obstacle);
    if (!target_failed(result, false))
        add_note(result, GS_NOTE_UNSEARCHED,
                 "Races inside native code were not searched, since gilstress cannot do that "
                 "on " GS_PROCESSOR_TITLE ". %s.",
                 instead);
    free(stand_in);
}
