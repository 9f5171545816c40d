/* The runs that every shard makes for itself. Run 1 is the default schedule: it warms caches, and gives the
 * strategies their profile and the other runs their time limit. If much of run 1 came before the first
 * thread, two more runs test whether later runs can start from there. */
#include "search/jobs.h"

#include <string.h>

#define SLOWDOWN_ALLOWED 20  /* times run 1; switches and collections can slow a run that much */
#define SHORTEST_TIMEOUT 5.0 /* seconds, which a busy machine seldom makes a short run take */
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
        for (int kind = RUN_WHOLE; kind <= RUN_LATE; kind++) {
            job->workers[kind]->settings.step_cost = costs.step_cost ? costs.step_cost : profile->step_cost;
            job->workers[kind]->settings.reading_cost =
                costs.reading_cost ? costs.reading_cost : profile->reading_cost;
        }
    return news;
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
    struct outcome outcome = worker_run(worker, &schedule, limits);
    /* A process that has filled a cache is not in the state that later ones will be in. That matters to
     * replays, of which a series makes none. */
    if (add_sanitizer(target, &outcome) ||
        (outcome.channel->wrote_cache && !search->template && outcome.ending == ENDED_BY_ITSELF)) {
        worker_stop(worker);
        outcome = worker_run(worker, &schedule, limits);
    }
    if (outcome.ending == ENDED_BY_ITSELF && adopt_costs(campaign, &outcome.channel->profile)) {
        if (search->template) {
            worker->channel->settings = worker->settings;
            memset(&worker->channel->profile, 0, sizeof worker->channel->profile);
        } else {
            worker_stop(worker);
        }
        outcome = worker_run(worker, &schedule, limits);
    }
    if (!outcome_is_usable(worker, &outcome, &campaign->result->skipped))
        return false;

    *campaign->profile = outcome.channel->profile;
    campaign->native = campaign->source->allows_native_tries ? native_search_new(search, &outcome) : NULL;
    search->finalize_every = finalize_interval(campaign->profile);
    search->file_tries = file_tries_of(&outcome);
    campaign->late_is_untried = source->allows_late_runs && !search->near && !search->never_late &&
                                !search->settings.cold && search->mode != MODE_CHAOS &&
                                !outcome.channel->tally.outside && !outcome.channel->family.used &&
                                is_worth_starting_late(campaign->profile);
    /* A series makes run 1 again in each of its short campaigns, and each must get further than that. */
    double used = search->template ? 0 : outcome.seconds;
    campaign->deadline = search->seconds ? seconds_now() - used + search->seconds : 1e300;
    if (!search->limits.timeout && outcome.ending == ENDED_BY_ITSELF)
        limits.timeout = timeout_after(outcome.seconds);
    search->limits = limits;
    search->has_passed |= outcome.ending == ENDED_BY_ITSELF && !outcome_failed(&outcome);
    for (struct job *job = campaign->jobs; job < campaign->jobs + search->jobs; job++)
        job->workers[RUN_WHOLE]->profile = campaign->profile;
    if (search->shard == 0)
        account_for(campaign, &run, outcome);
    return true;
}

static bool passed(const struct outcome *outcome) {
    return outcome->ending == ENDED_BY_ITSELF && !outcome_failed(outcome) && outcome->channel->started &&
           !*outcome->channel->why_cold;
}

/* With a late snapshot, what the program does before its first thread is done once for many runs. If it made
 * a file there which a run changes or removes, the second of two equal runs differs from the first, and the
 * late snapshot is not used. */
void try_late_snapshot(struct campaign *campaign) {
    struct search *search = &campaign->search;
    struct worker *worker = campaign->jobs->workers[RUN_LATE];
    struct schedule schedule = plan_run(search, 1);
    campaign->late_is_untried = false;
    struct outcome outcome = worker_run(worker, &schedule, search->limits);
    const struct gs_channel *channel = outcome.channel;
    uint64_t steps = channel->processes->steps, switches = channel->tally.schedule;
    if (passed(&outcome)) {
        *campaign->late_profile = channel->profile;
        outcome = worker_run(worker, &schedule, search->limits);
        search->late =
            passed(&outcome) && channel->processes->steps == steps && channel->tally.schedule == switches;
    }
    if (!search->late) {
        worker_stop(worker);
        return;
    }
    search->finalize_every = finalize_interval(campaign->late_profile);
    worker->channel->profile = *campaign->late_profile;
    for (struct job *job = campaign->jobs; job < campaign->jobs + search->jobs; job++)
        job->workers[RUN_LATE]->profile = campaign->late_profile;
}
