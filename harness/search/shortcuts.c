/* Lets most runs skip the beginning that they all share. A late run starts from a snapshot at the first
 * thread, and a resumed run from a checkpoint. Every shard makes two runs of its own to test either. If the
 * program has made a file by then which a run changes or removes, the second differs from the first, and that
 * shortcut is not taken. */
#include "search/jobs.h"

#define HEAVY_EVENTS 1000000 /* Where a shortcut saves that many, it is taken from run 2 on. */
#define LEAST_SPEED_UP 3     /* of a resumed run, over the others */
#define MOST_RESUMED 64      /* runs for each other one */

/* A late start must save about a third of a run, which includes its fork. */
static bool is_worth_starting_late(const struct gs_profile *profile) {
    return 3 * profile->costs[GS_AT_FIRST_THREAD].events >= events_of(profile) + 2 * EVENTS_FOR_A_FORK;
}

/* How many resumed runs take as long as one that starts at the first thread or earlier. */
static uint64_t speed_up_from(const struct gs_profile *profile, enum gs_milestone milestone) {
    uint64_t all = events_of(profile), saved = profile->costs[milestone].events;
    uint64_t saved_anyway = is_worth_starting_late(profile) ? profile->costs[GS_AT_FIRST_THREAD].events : 0;
    if (!profile->checkpoints[milestone].count || saved > all || saved_anyway > all)
        return 0;
    return (all - saved_anyway + EVENTS_FOR_A_FORK) / (all - saved + EVENTS_FOR_A_FORK);
}

/* GS_AT_START if no checkpoint is worth having. */
static enum gs_milestone best_checkpoint(const struct gs_profile *profile) {
    return speed_up_from(profile, GS_AFTER_ONE_TIME_WORK) >= LEAST_SPEED_UP ? GS_AFTER_ONE_TIME_WORK
           : speed_up_from(profile, GS_AT_LAST_STRETCH) >= LEAST_SPEED_UP   ? GS_AT_LAST_STRETCH
                                                                            : GS_AT_START;
}

void look_for_shortcuts(struct campaign *campaign, const struct outcome *first) {
    struct search *search = &campaign->search;
    const struct gs_profile *profile = campaign->profile;
    bool is_heavy = profile->costs[GS_AT_FIRST_THREAD].events >= HEAVY_EVENTS ||
                    profile->costs[GS_AFTER_ONE_TIME_WORK].events >= HEAVY_EVENTS;
    search->late = false;
    search->resumes_but_every = 0;
    search->kind_of_tries = RUN_WHOLE;
    search->whole_runs = is_heavy ? 1 : OPENING_RUNS;
    campaign->has_untried_shortcut =
        campaign->source->allows_late_runs && !search->near && !search->never_late &&
        !search->settings.cold && search->mode != MODE_CHAOS && !first->channel->tally.outside &&
        !first->channel->family.used &&
        (is_worth_starting_late(profile) || (best_checkpoint(profile) && !search->template));
}

static bool passed(const struct outcome *outcome) {
    return outcome->ending == ENDED_BY_ITSELF && !outcome_failed(outcome) && outcome->channel->started;
}

/* Fills in the profile if the first job's worker of that kind proves to work. */
static bool shortcut_works(struct campaign *campaign, enum run_kind kind, struct gs_profile *profile) {
    struct worker *worker = campaign->jobs->workers[kind];
    struct schedule schedule = plan_run(&campaign->search, 1);
    struct outcome outcome = worker_run(worker, &schedule, campaign->search.limits);
    const struct gs_channel *channel = outcome.channel;
    uint64_t steps = channel->processes->steps, switches = channel->tally.schedule;
    bool works = passed(&outcome) && worker->at_snapshot;
    if (works) {
        *profile = channel->profile;
        outcome = worker_run(worker, &schedule, campaign->search.limits);
        works = passed(&outcome) && channel->processes->steps == steps && channel->tally.schedule == switches;
    }
    /* Nothing is gained if all that the program's threads do comes before the checkpoint. */
    return works && !(kind == RUN_RESUMED && campaign->profile->has_own_threads && !profile->points);
}

struct preparation {
    struct worker *worker;
    struct limits limits;
    pthread_t thread;
    bool has_begun;
};

static void *prepare(void *data) {
    struct preparation *preparation = data;
    struct outcome outcome; /* If it fails, the worker's first run tries again and reports that. */
    worker_prepare(preparation->worker, preparation->limits, &outcome);
    return NULL;
}

/* Gives all jobs' workers of that kind their profile, or returns false. The other jobs, which would be idle,
 * make their way to the shortcut meanwhile. */
static bool try_shortcut(struct campaign *campaign, enum run_kind kind, struct gs_profile *profile) {
    unsigned jobs = campaign->search.jobs;
    AUTO_FREE struct preparation *others = allocate(jobs * sizeof *others);
    for (unsigned i = 1; i < jobs; i++) {
        others[i] = (struct preparation){.worker = campaign->jobs[i].workers[kind],
                                         .limits = campaign->search.limits};
        others[i].has_begun = pthread_create(&others[i].thread, NULL, prepare, &others[i]) == 0;
    }
    bool works = shortcut_works(campaign, kind, profile);
    for (unsigned i = 0; i < jobs; i++) {
        struct worker *worker = campaign->jobs[i].workers[kind];
        if (others[i].has_begun)
            pthread_join(others[i].thread, NULL);
        if (works)
            worker_set_profile(worker, profile);
        else
            worker_stop(worker);
    }
    return works;
}

/* After one-time work, resumed runs get half of the time or more. The last stretch gets about a quarter,
 * since a window can be anywhere in a long run. */
static void try_checkpoint(struct campaign *campaign, enum gs_milestone milestone) {
    struct search *search = &campaign->search;
    struct gs_plan prelude = plan_run(search, 1).plan;
    prelude.calibrate = false;
    prelude.checkpoint = campaign->profile->checkpoints[milestone];
    for (struct job *job = campaign->jobs; job < campaign->jobs + search->jobs; job++)
        job->workers[RUN_RESUMED]->prelude = prelude;
    if (!try_shortcut(campaign, RUN_RESUMED, campaign->resumed_profile))
        return;
    uint64_t wanted = speed_up_from(campaign->profile, milestone) / (milestone == GS_AT_LAST_STRETCH ? 3 : 1);
    for (search->resumes_but_every = 2;
         search->resumes_but_every < wanted && search->resumes_but_every < MOST_RESUMED;)
        search->resumes_but_every *= 2;
    if (milestone == GS_AFTER_ONE_TIME_WORK) {
        search->finalize_every = finalize_interval(campaign->resumed_profile);
        search->kind_of_tries = RUN_RESUMED;
    }
}

void try_shortcuts(struct campaign *campaign) {
    struct search *search = &campaign->search;
    campaign->has_untried_shortcut = false;
    search->late =
        is_worth_starting_late(campaign->profile) && try_shortcut(campaign, RUN_LATE, campaign->late_profile);
    if (search->late) {
        search->finalize_every = finalize_interval(campaign->late_profile);
        search->kind_of_tries = RUN_LATE;
    }
    if (best_checkpoint(campaign->profile) && !search->template)
        try_checkpoint(campaign, best_checkpoint(campaign->profile));
}

bool comes_in_a_whole_run(const struct failure *failure, struct worker *whole) {
    struct schedule schedule = replay_schedule(&failure->replay, false);
    struct outcome outcome = worker_run(whole, &schedule, failure->replay.limits);
    schedule_free(&schedule);
    return outcome_failed(&outcome) || outcome.ending == ENDED_CANCELLED;
}
