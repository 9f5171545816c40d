/* Run 1, which every shard makes for itself. It is the default schedule: it warms caches, and gives the
 * strategies their profile and the other runs their time limit. */
#include "search/jobs.h"

#include <string.h>

#define SHORTEST_TIMEOUT 5.0 /* seconds, which a busy machine seldom makes a short run take */
#define MOST_EARLY_JOBS 4    /* More would slow run 1 down, and are wasted if the program cannot be tested. */
#define ERRORS_SEARCHED 4096 /* bytes from the end of standard error, for ASan's complaint */

/* An extension built with ASan needs that library loaded before all others, and says so. */
static bool add_sanitizer(struct target *target, const struct outcome *outcome) {
    AUTO_FREE char *errors = read_tail(outcome->output[1], ERRORS_SEARCHED);
    const struct gs_text_record *maps = log_next(outcome->channel, NULL, GS_REC_MAPS);
    const char *name = maps ? strstr(maps->text, "/libasan.so") : NULL, *path = name;
    if (!name || !strstr(errors, "ASan runtime does not come first"))
        return false;
    while (path > maps->text && path[-1] != ' ')
        path--;
    AUTO_FREE char *entry = format("LD_PRELOAD=%.*s", (int)strcspn(path, "\n"), path);
    set_variable(&target->environment, entry);
    set_variable(&target->spec.variables, entry);
    return true;
}

double timeout_after(double seconds) {
    return SLOWDOWN_ALLOWED * seconds > SHORTEST_TIMEOUT ? SLOWDOWN_ALLOWED * seconds : SHORTEST_TIMEOUT;
}

/* Gives all controlled runs the costs that run 1 has measured. Returns whether any of them is new. */
static bool adopt_costs(struct campaign *campaign, const struct gs_profile *profile) {
    struct gs_settings costs = campaign->jobs->workers[RUN_WHOLE]->settings;
    bool news = (profile->step_cost && !costs.step_cost) || (profile->reading_cost && !costs.reading_cost);
    for (struct job *job = campaign->jobs; job < campaign->jobs + campaign->search.jobs; job++)
        for (int kind = RUN_WHOLE; kind <= RUN_RESUMED; kind++) {
            job->workers[kind]->settings.step_cost = costs.step_cost ? costs.step_cost : profile->step_cost;
            job->workers[kind]->settings.reading_cost =
                costs.reading_cost ? costs.reading_cost : profile->reading_cost;
        }
    return news;
}

/* The other jobs' programs set themselves up beside the first. A search that may end with run 1, or whose
 * runs differ in their set-up, starts each only when it is needed. */
static void launch_other_jobs(struct campaign *campaign) {
    const struct search *search = &campaign->search;
    if (search->mode == MODE_CHAOS || search->runs == 1 || campaign->source->prepare)
        return;
    worker_launch(campaign->jobs->workers[RUN_WHOLE]);
    for (unsigned job = 1; job < search->jobs && job < MOST_EARLY_JOBS; job++)
        worker_launch(campaign->jobs[job].workers[RUN_WHOLE]);
}

static void stop_other_jobs(struct campaign *campaign) {
    for (unsigned job = 1; job < campaign->search.jobs; job++)
        worker_stop(campaign->jobs[job].workers[RUN_WHOLE]);
}

bool calibrate(struct campaign *campaign, struct target *target) {
    struct search *search = &campaign->search;
    struct worker *worker = campaign->jobs->workers[search->mode == MODE_CHAOS ? RUN_IN_CHAOS : RUN_WHOLE];
    const struct source *source = campaign->source;
    struct run run;
    campaign->jobs->number = 1;
    if ((source->prepare && !source->prepare(worker, search, &campaign->result->skipped)) ||
        !plan_next(campaign->jobs, &run))
        return false;
    struct schedule schedule = run.schedule;
    struct limits limits = {search->limits.timeout ? search->limits.timeout : FIRST_RUN_LIMIT,
                            search->limits.memory};
    launch_other_jobs(campaign);
    struct outcome outcome = worker_run(worker, &schedule, limits);
    /* Their set-up may be what has failed it. */
    if (outcome_failed(&outcome) && search->jobs > 1 && campaign->jobs[1].workers[RUN_WHOLE]->reaper &&
        !outcome.channel->started) {
        stop_other_jobs(campaign);
        outcome = worker_run(worker, &schedule, limits);
    }
    /* A process that has filled a cache is not in the state that later ones will be in. That matters to
     * replays, of which a series makes none. */
    if (add_sanitizer(target, &outcome) ||
        (outcome.channel->wrote_cache && !search->template && outcome.ending == ENDED_BY_ITSELF)) {
        stop_other_jobs(campaign);
        worker_stop(worker);
        outcome = worker_run(worker, &schedule, limits);
    }
    if (outcome.ending == ENDED_BY_ITSELF && adopt_costs(campaign, &outcome.channel->profile)) {
        memset(&worker->channel->profile, 0, sizeof worker->channel->profile);
        outcome = worker_run(worker, &schedule, limits);
    }
    if (!outcome_is_usable(worker, &outcome, &campaign->result->skipped))
        return false;

    /* Another job's program may have been the one to fill a cache. */
    for (unsigned job = 1; job < search->jobs; job++)
        if (campaign->jobs[job].workers[RUN_WHOLE]->channel->wrote_cache)
            worker_stop(campaign->jobs[job].workers[RUN_WHOLE]);
    *campaign->profile = outcome.channel->profile;
    campaign->native = campaign->source->allows_native_tries ? native_search_new(search, &outcome) : NULL;
    campaign->stand_in = stand_in_new(search, campaign->source, &outcome);
    search->finalize_every = finalize_interval(campaign->profile);
    search->file_tries = file_tries_of(&outcome);
    search->lingering = search->mode == MODE_CHAOS ? 0 : campaign->profile->lingering_count;
    search->aim = source->allows_aim ? aim_new(search, &outcome) : NULL;
    look_for_shortcuts(campaign, &outcome);
    /* A series makes run 1 again in each of its short campaigns, and each must get further than that. */
    double used = search->template ? 0 : outcome.seconds;
    campaign->deadline = search->seconds ? seconds_now() - used + search->seconds : 1e300;
    if (!search->limits.timeout && outcome.ending == ENDED_BY_ITSELF)
        limits.timeout = timeout_after(outcome.seconds);
    search->limits = limits;
    search->has_passed |= outcome.ending == ENDED_BY_ITSELF && !outcome_failed(&outcome);
    for (struct job *job = campaign->jobs; job < campaign->jobs + search->jobs; job++)
        worker_set_profile(job->workers[RUN_WHOLE], campaign->profile);
    if (search->shard == 0)
        account_for(campaign, &run, outcome);
    return true;
}
