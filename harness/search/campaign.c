/* A campaign from start to end: calibration, the search, and settling the failures that it meets. If one of
 * those turns out to be our own doing, all of it is done again in the setting that cures it. */
#include "search/jobs.h"

#include <stdlib.h>

#define LEAST_SECONDS_AFTER_CURE 2.0 /* so that a cure near the end of the budget still leaves a search */

static int by_first_run(const void *a, const void *b) {
    uint64_t left = ((const struct failure *)a)->finding.first_run,
             right = ((const struct failure *)b)->finding.first_run;
    return (left > right) - (left < right);
}

#define MOST_UNSTEADY 6 /* failures that are put aside in the hope of one that repeats better */

enum sequel { SEARCH_ENDS, SEARCH_GOES_ON, SEARCH_STARTS_AGAIN };

static void show_activity(void *campaign, const char *activity) {
    report_progress(campaign, activity);
}

static enum ruling rule_on(struct campaign *campaign, struct failure *failure, struct worker *worker) {
    const struct search *search = &campaign->search;
    struct circumstances circumstances = {
        .out = search->out,
        .progress = show_activity,
        .listener = campaign,
        .jobs = search->jobs,
        .resumed = failure->was_resumed ? campaign->jobs->workers[RUN_RESUMED] : NULL,
        .timeout_is_given = search->timeout_is_given,
        .has_passed = search->has_passed,
        .is_in_audit = search->is_for_extensions,
        .can_wait = campaign->unsteady_count < MOST_UNSTEADY,
        .first_run = plan_run(search, 1).plan};
    if (failure->was_resumed && !failure->finding.ignored && !comes_in_a_whole_run(failure, worker))
        return CURED_BY_WHOLE_RUNS;
    if (search->excuses_delays && !failure->finding.ignored && needs_a_delay(failure, worker))
        return FAILURE_NEEDS_DELAY;
    if (search->template && !failure->finding.ignored)
        save_failure(failure, campaign->target, search->out);
    if (failure->finding.ignored || search->only_detect)
        return FAILURE_STANDS;
    circumstances.first_run.calibrate = false;
    for (unsigned i = 0; i < OTHER_SCHEDULES; i++)
        circumstances.other_runs[i] = plan_run(&(struct search){.seed = search->seed}, 2 + i).plan;
    return (campaign->source->settle ? campaign->source->settle : settle_failure)(failure, worker,
                                                                                  &circumstances);
}

static void drop_unsteady(struct campaign *campaign) {
    if (campaign->unsteady) {
        replay_free(&campaign->unsteady->replay);
        finding_free(&campaign->unsteady->finding);
    }
    free(campaign->unsteady);
    campaign->unsteady = NULL;
}

static enum sequel settle_one(struct campaign *campaign, struct failure *failure) {
    struct search *search = &campaign->search;
    struct target_result *result = campaign->result;
    const struct gs_settings *settings = &failure->replay.settings;
    enum run_kind kind = settings->chaos                            ? RUN_IN_CHAOS
                         : settings->late && !search->settings.late ? RUN_LATE
                                                                    : RUN_WHOLE;
    report_progress(campaign, "shrinking and confirming");
    enum ruling ruling = rule_on(campaign, failure, campaign->jobs->workers[kind]);
    if (ruling == FAILURE_STANDS) {
        bool ends = (!failure->finding.ignored && !search->keep_going) ||
                    result->finding_count + 1 >= MOST_DISTINCT_FAILURES;
        *APPEND(result->findings, result->finding_count) = failure->finding;
        failure->finding = (struct finding){0};
        return ends ? SEARCH_ENDS : SEARCH_GOES_ON;
    }
    if (ruling == FAILURE_IS_UNSTEADY) {
        drop_unsteady(campaign);
        campaign->unsteady = duplicate(failure, sizeof *failure);
        campaign->unsteady_count++;
        *failure = (struct failure){0};
        return SEARCH_GOES_ON;
    }
    if (apply_ruling(ruling, &failure->finding, search, result))
        return SEARCH_STARTS_AGAIN;
    return ruling == FAILURE_IS_LEFT_OVER || ruling == CURED_BY_CHAOS ? SEARCH_ENDS : SEARCH_GOES_ON;
}

/* The time that settling takes does not count against the search's budget, except in a series. */
static enum sequel settle_failures(struct campaign *campaign) {
    enum sequel sequel = SEARCH_GOES_ON;
    double start = seconds_now();
    if (campaign->failure_count)
        qsort(campaign->failures, campaign->failure_count, sizeof *campaign->failures, by_first_run);
    for (struct job *job = campaign->jobs; job < campaign->jobs + campaign->search.jobs; job++)
        set_cancelled(job, false);
    for (struct failure *failure = campaign->failures; failure < campaign->failures + campaign->failure_count;
         failure++) {
        if (sequel == SEARCH_GOES_ON)
            sequel = settle_one(campaign, failure);
        /* Nor does the time of a run that gilstress itself made hang. */
        campaign->deadline +=
            sequel == SEARCH_STARTS_AGAIN && failure == campaign->failures ? failure->seconds : 0;
        replay_free(&failure->replay);
        finding_free(&failure->finding);
    }
    campaign->failure_count = 0;
    campaign->deadline += campaign->search.template ? 0 : seconds_now() - start;
    return sequel;
}

static enum sequel settle_unsteady(struct campaign *campaign) {
    if (!campaign->unsteady || target_failed(campaign->result, false))
        return SEARCH_ENDS;
    campaign->unsteady_count = MOST_UNSTEADY;
    return settle_one(campaign, campaign->unsteady) == SEARCH_STARTS_AGAIN ? SEARCH_STARTS_AGAIN
                                                                           : SEARCH_ENDS;
}

static enum sequel search_until_settled(struct campaign *campaign) {
    uint64_t last_number = campaign->search.runs ? campaign->search.runs : UINT64_MAX;
    for (;;) {
        search_on_all_jobs(campaign);
        if (campaign->has_untried_shortcut && has_more_runs(campaign)) {
            try_shortcuts(campaign);
            search_on_all_jobs(campaign);
        }
        enum sequel sequel = settle_failures(campaign);
        if (sequel != SEARCH_GOES_ON)
            return sequel;
        if (!campaign->paused || campaign->result->skipped.message)
            return settle_unsteady(campaign);
        campaign->paused = false;
        campaign->last_number = last_number;
    }
}

/* Returns true if `search` now has another setting, in which it must be made again. */
static bool search_in_one_setting(struct target *target, struct search *search, const struct source *source,
                                  double start, struct target_result *result) {
    unsigned jobs = search->jobs;
    struct campaign campaign = {.target = target,
                                .search = *search,
                                .source = source,
                                .profile = allocate(sizeof *campaign.profile),
                                .late_profile = allocate(sizeof *campaign.late_profile),
                                .resumed_profile = allocate(sizeof *campaign.resumed_profile),
                                .start = start,
                                .jobs = allocate(jobs * sizeof *campaign.jobs),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .result = result,
                                .coverage = coverage_new(),
                                .next_number = 1 + (search->shard ? search->shard : search->shards),
                                .last_number = search->runs ? search->runs : UINT64_MAX};
    for (unsigned i = 0; i < jobs; i++)
        for (int kind = 0; kind < RUN_KINDS; kind++) {
            struct gs_settings settings = settings_for(&target->spec, search->settings);
            settings.chaos = kind == RUN_IN_CHAOS;
            settings.late |= kind == RUN_LATE;
            campaign.jobs[i].campaign = &campaign;
            campaign.jobs[i].workers[kind] = search->template && kind == RUN_WHOLE
                                                 ? search->template
                                                 : worker_new(target, &settings, claim_processor(i));
        }
    report_progress(&campaign, "setting up");
    bool again = calibrate(&campaign, target) && search_until_settled(&campaign) == SEARCH_STARTS_AGAIN;
    drop_unsteady(&campaign);
    free(campaign.search.file_tries.items);
    campaign.search.file_tries = (struct file_tries){0};
    aim_conclude(campaign.search.aim, result);
    campaign.search.aim = NULL;
    native_search_conclude(campaign.native, result);
    stand_in_conclude(campaign.stand_in, result);
    if (again) {
        double left = campaign.deadline - seconds_now(), least = search->seconds < LEAST_SECONDS_AFTER_CURE
                                                                     ? search->seconds
                                                                     : LEAST_SECONDS_AFTER_CURE;
        campaign.search.seconds = search->seconds && left > least ? left : least;
        campaign.search.limits = search->limits;
        *search = campaign.search;
        forget_runs(result);
    } else {
        if (!result->runs && !result->skipped.message && search->shards == 1)
            refuse(&result->skipped, EXIT_CANNOT_TEST, "no run was made");
        if (source->conclude)
            source->conclude(target, search, result);
        coverage_conclude(campaign.coverage, result);
    }
    for (unsigned i = 0; i < RUN_KINDS * jobs; i++)
        if (campaign.jobs[i / RUN_KINDS].workers[i % RUN_KINDS] != search->template)
            worker_free(campaign.jobs[i / RUN_KINDS].workers[i % RUN_KINDS]);
    coverage_free(campaign.coverage);
    free(campaign.failures);
    free(campaign.jobs);
    free(campaign.profile);
    free(campaign.late_profile);
    free(campaign.resumed_profile);
    return again;
}

void run_campaign(struct target *target, const struct search *search, const struct source *source,
                  struct target_result *result) {
    struct search own = *search;
    double start = seconds_now();
    /* Shards that share a folder meet the same failure in different runs, and each keeps its own replay. */
    AUTO_FREE char *shard_folder = format("%s/shard-%u", search->out, search->shard + 1);
    own.out = search->shards > 1 ? shard_folder : search->out;
    if (!own.runs && !own.seconds && !(own.runs = target->runs))
        own.seconds = DEFAULT_SECONDS;
    if (own.finalize == FINALIZE_UNSTATED)
        own.finalize = target->finalize;
    own.timeout_is_given = search->limits.timeout != 0;
    /* Each cure changes one setting for good, so this loop ends. */
    while (search_in_one_setting(target, &own, source, start, result))
        continue;
    move_to_processor(-1);
    result->seconds = seconds_now() - start;
}
