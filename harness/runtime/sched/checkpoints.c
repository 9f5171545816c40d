/* Checkpoints: events of the default schedule from which later runs can go on, and so save all that comes
 * before. Run 1 picks two. A run from a checkpoint is an ordinary run that forces nothing up to there, so its
 * replay knows nothing of this. */
#include "runtime/sched/decide.h"

/* One call from the project's code is taken for an import or a compilation if it does this much work, and
 * comes to this many spots that the run has not had before. */
#define ONE_TIME_EVENTS 200000
#define ONE_TIME_SPOTS 1000
#define SPOT_SLOTS (1 << 14)
/* A run is long from this many events on. Its work is then sampled each time that it has grown by one part in
 * SAMPLING, and the last sample but one begins the last stretch. */
#define LONG_RUN 100000
#define SAMPLING 8

static struct gs_checkpoint checkpoint_at(const struct gs_moment *moment) {
    return (struct gs_checkpoint){moment->self->id, moment->event, moment->count};
}

/* What has happened since the project's own code last ran. */
static struct {
    uint64_t start, new_spots;
    struct gs_checkpoint last_import;
    struct gs_cost at_last_import;
    uint64_t work_at_last_import;
} call;

/* If most of the call was importing, the rest of it is left to the search. `moment` is NULL at the run's end.
 */
static void end_call(const struct gs_moment *moment) {
    struct gs_profile *profile = &gs.channel->profile;
    uint64_t work = gs_work_done() - call.start;
    bool is_one_time = call.new_spots >= ONE_TIME_SPOTS && work >= ONE_TIME_EVENTS;
    if (is_one_time && call.last_import.count && call.work_at_last_import - call.start >= work - work / 4) {
        profile->checkpoints[GS_AFTER_ONE_TIME_WORK] = call.last_import;
        profile->costs[GS_AFTER_ONE_TIME_WORK] = call.at_last_import;
    } else if (is_one_time && moment) {
        profile->checkpoints[GS_AFTER_ONE_TIME_WORK] = checkpoint_at(moment);
        gs_reach_milestone(GS_AFTER_ONE_TIME_WORK);
    }
    call.start = gs_work_done();
    call.new_spots = call.last_import.count = 0;
}

static void look_for_one_time_work(const struct gs_moment *moment) {
    static struct known {
        uint32_t spot;
        enum gs_origin origin;
    } seen[SPOT_SLOTS];
    struct known *known = &seen[(moment->spot >> 8) % SPOT_SLOTS];
    if (known->spot != moment->spot) {
        known->spot = moment->spot;
        call.new_spots++;
        known->origin = gs_sched.origin_of ? gs_sched.origin_of(moment->self) : GS_FROM_ELSEWHERE;
    }
    if (known->origin == GS_FROM_PROJECT) {
        end_call(moment);
    } else if (known->origin == GS_FROM_IMPORTER && call.new_spots >= ONE_TIME_SPOTS) {
        call.last_import = checkpoint_at(moment);
        call.at_last_import = gs_cost_so_far();
        call.work_at_last_import = gs_work_done();
    }
}

static void look_for_last_stretch(const struct gs_moment *moment) {
    static uint64_t next_sample;
    static struct gs_checkpoint latest;
    static struct gs_cost latest_cost;
    if (moment->event == GS_EV_ALLOC || gs_sched.steps < LONG_RUN || gs_sched.steps < next_sample)
        return;
    gs.channel->profile.checkpoints[GS_AT_LAST_STRETCH] = latest;
    gs.channel->profile.costs[GS_AT_LAST_STRETCH] = latest_cost;
    latest = checkpoint_at(moment);
    latest_cost = gs_cost_so_far();
    next_sample = gs_sched.steps + gs_sched.steps / SAMPLING;
}

uint64_t gs_spots_seen;

static void count_spot(uint32_t spot) {
    static uint64_t seen[SPOT_SLOTS];
    uint64_t *word = &seen[(spot >> 8) % SPOT_SLOTS], bit = 1ull << spot % 64;
    gs_spots_seen += !(*word & bit);
    *word |= bit;
}

void gs_look_for_checkpoints(const struct gs_moment *moment) {
    if (!moment) {
        end_call(NULL);
    } else if (gs.plan.calibrate && gs.phase < GS_PHASE_FINALIZE) {
        count_spot(moment->spot);
        look_for_one_time_work(moment);
        look_for_last_stretch(moment);
    }
}

/* The thread that forks leads the new process, and that must be the first thread, as in any other run. */
void gs_pass_checkpoint(struct gs_thread *self) {
    struct gs_thread *first = TAILQ_FIRST(&gs_threads);
    gs.plan.checkpoint.count = 0;
    if (self->state != GS_RUNNING || first->state == GS_LOOSE)
        return;
    bool was_busy = gs_set_busy(self, true);
    gs_sched.at_checkpoint = self;
    if (self == first)
        gs_sched_hooks.checkpoint(self);
    else
        gs_thread_park(self, first);
    gs_sched.at_checkpoint = NULL;
    gs_set_busy(gs_self, was_busy);
}
