/* The search: after calibration, each job takes the next number and makes that run. */
#include "campaign/fuzz.h"
#include "campaign/imports.h"
#include "campaign/jobs.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MOST_DISTINCT_FAILURES 32
#define LEAST_SECONDS_AFTER_CURE 2.0
#define PROGRESS_NANOSECONDS 100000000

static void set_cancelled(struct job *job, bool cancelled) {
    for (int kind = 0; kind < RUN_KINDS; kind++)
        job->workers[kind]->cancelled = cancelled;
}

static void record_failure(struct campaign *campaign, const struct worker *worker,
                           const struct outcome *outcome, uint64_t number) {
    struct finding finding = finding_identify(outcome);
    finding.first_run = number;
    finding.first_seconds = seconds_now() - campaign->start;
    finding.ignored = finding_is_listed(&finding, &campaign->search.ignored);
    bool stops = !finding.ignored && !campaign->search.keep_going;

    pthread_mutex_lock(&campaign->lock);
    struct target_result *result = campaign->result;
    for (struct finding *settled = result->findings; settled < result->findings + result->finding_count;
         settled++)
        if (strcmp(settled->fingerprint, finding.fingerprint) == 0) {
            settled->count++;
            pthread_mutex_unlock(&campaign->lock);
            finding_free(&finding);
            return;
        }
    campaign->paused |= !finding.ignored;
    struct failure *known = NULL;
    for (size_t i = 0; i < campaign->failure_count; i++)
        if (strcmp(campaign->failures[i].finding.fingerprint, finding.fingerprint) == 0)
            known = &campaign->failures[i];
    finding.count = known ? known->finding.count + 1 : 1;
    if (known && known->finding.first_run < number) {
        known->finding.count++;
        finding_free(&finding);
    } else {
        if (known) {
            finding_free(&known->finding);
            replay_free(&known->replay);
        }
        *(known ? known : APPEND(campaign->failures, campaign->failure_count)) =
            failure_from(worker, outcome, campaign->search.limits, finding);
    }
    /* Runs with lower numbers go on, so that the first failure does not depend on the number of jobs. */
    if ((stops || result->finding_count + campaign->failure_count >= MOST_DISTINCT_FAILURES) &&
        number < campaign->last_number)
        campaign->last_number = number;
    for (struct job *job = campaign->jobs; job < campaign->jobs + campaign->search.jobs; job++)
        if (job->number > campaign->last_number)
            set_cancelled(job, true);
    pthread_mutex_unlock(&campaign->lock);
}

void account_for(struct campaign *campaign, struct worker *worker, struct outcome outcome, uint64_t number) {
    struct schedule child;
    if (outcome.ending == ENDED_CANCELLED)
        return;
    pthread_mutex_lock(&campaign->lock);
    if (outcome_is_usable(worker, &outcome, &campaign->result->skipped)) {
        campaign->result->runs++;
        note_run_number(campaign->result, number, campaign->search.shards);
        coverage_add(campaign->coverage, campaign->result, &outcome);
    } else {
        campaign->last_number = 0;
    }
    pthread_mutex_unlock(&campaign->lock);
    if (!outcome_failed(&outcome) && !campaign->search.fuzzer && plan_steered_run(&outcome, number, &child)) {
        outcome = worker_run(worker, &child, campaign->search.limits);
        pthread_mutex_lock(&campaign->lock);
        coverage_add_lock_orders(campaign->coverage, &outcome);
        pthread_mutex_unlock(&campaign->lock);
    }
    if (outcome_failed(&outcome))
        record_failure(campaign, worker, &outcome, number);
}

static bool has_more_runs(const struct campaign *campaign) {
    return campaign->next_number <= campaign->last_number && !campaign->paused && !interrupted &&
           seconds_now() < campaign->deadline;
}

static bool take_number(struct job *job) {
    struct campaign *campaign = job->campaign;
    pthread_mutex_lock(&campaign->lock);
    bool more =
        has_more_runs(campaign) && !(campaign->late_is_untried && campaign->next_number > OPENING_RUNS);
    job->number = more ? campaign->next_number : 0;
    campaign->next_number += more ? campaign->search.shards : 0;
    pthread_mutex_unlock(&campaign->lock);
    return more;
}

static void *work_for_fuzzer(void *data) {
    struct job *job = data;
    struct campaign *campaign = job->campaign;
    struct outcome outcome;
    while (take_number(job) && fuzzer_run(campaign->search.fuzzer, job - campaign->jobs,
                                          job->workers[RUN_WHOLE], campaign->search.limits, &outcome))
        account_for(campaign, job->workers[RUN_WHOLE], outcome, job->number);
    return NULL;
}

static void *work(void *data) {
    struct job *job = data;
    struct campaign *campaign = job->campaign;
    while (take_number(job)) {
        struct worker *worker = job->workers[kind_of_run(&campaign->search, job->number)];
        struct schedule schedule = plan_run_on(worker, &campaign->search, job->number);
        account_for(campaign, worker, worker_run(worker, &schedule, campaign->search.limits), job->number);
        schedule_free(&schedule);
    }
    return NULL;
}

/* The result with the failures that are not settled yet. Only its list of findings is its own. */
static struct target_result result_so_far(const struct campaign *campaign) {
    struct target_result so_far = *campaign->result;
    so_far.findings = NULL;
    so_far.finding_count = 0;
    for (size_t i = 0; i < campaign->result->finding_count; i++)
        *APPEND(so_far.findings, so_far.finding_count) = campaign->result->findings[i];
    for (size_t i = 0; i < campaign->failure_count; i++)
        if (campaign->failures[i].replay.signature)
            *APPEND(so_far.findings, so_far.finding_count) = campaign->failures[i].finding;
    return so_far;
}

static void report_progress(struct campaign *campaign, const char *activity) {
    pthread_mutex_lock(&campaign->lock);
    campaign->result->seconds = seconds_now() - campaign->start;
    struct target_result so_far = result_so_far(campaign);
    if (campaign->search.progress)
        campaign->search.progress(&so_far, activity);
    free(so_far.findings);
    pthread_mutex_unlock(&campaign->lock);
}

static void search_on_all_jobs(struct campaign *campaign) {
    struct job *end = campaign->jobs + campaign->search.jobs;
    for (struct job *job = campaign->jobs; job < end; job++)
        if ((errno =
                 pthread_create(&job->thread, NULL, campaign->search.fuzzer ? work_for_fuzzer : work, job)))
            die(EXIT_CANNOT_TEST, "cannot start %u jobs: %m", campaign->search.jobs);
    for (struct job *job = campaign->jobs; job < end;) {
        struct timespec limit;
        clock_gettime(CLOCK_REALTIME, &limit);
        limit.tv_sec += (limit.tv_nsec + PROGRESS_NANOSECONDS) / 1000000000;
        limit.tv_nsec = (limit.tv_nsec + PROGRESS_NANOSECONDS) % 1000000000;
        if (pthread_timedjoin_np(job->thread, NULL, &limit) == 0)
            job++;
        else
            report_progress(campaign, "searching");
    }
}

static int by_first_run(const void *a, const void *b) {
    uint64_t left = ((const struct failure *)a)->finding.first_run,
             right = ((const struct failure *)b)->finding.first_run;
    return (left > right) - (left < right);
}

enum sequel { SEARCH_ENDS, SEARCH_GOES_ON, SEARCH_STARTS_AGAIN };

static enum sequel settle_one(struct campaign *campaign, struct failure *failure) {
    struct search *search = &campaign->search;
    struct target_result *result = campaign->result;
    const struct gs_settings *settings = &failure->replay.settings;
    enum run_kind kind = settings->chaos                            ? RUN_IN_CHAOS
                         : settings->late && !search->settings.late ? RUN_LATE
                                                                    : RUN_WHOLE;
    report_progress(campaign, "shrinking and confirming");
    enum ruling ruling = failure->finding.ignored || search->only_detect
                             ? FAILURE_STANDS
                             : settle_failure_of_any_kind(failure, campaign->jobs->workers[kind], search);
    if (ruling == FAILURE_STANDS) {
        bool ends = (!failure->finding.ignored && !search->keep_going) ||
                    result->finding_count + 1 >= MOST_DISTINCT_FAILURES;
        *APPEND(result->findings, result->finding_count) = failure->finding;
        failure->finding = (struct finding){0};
        return ends ? SEARCH_ENDS : SEARCH_GOES_ON;
    }
    if (apply_ruling(ruling, &failure->finding, search, result))
        return SEARCH_STARTS_AGAIN;
    return ruling == FAILURE_IS_LEFT_OVER || ruling == CURED_BY_CHAOS ? SEARCH_ENDS : SEARCH_GOES_ON;
}

/* The time that this takes is not the search's. */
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
        /* Nor is the time of a run that hung by our doing. */
        campaign->deadline +=
            sequel == SEARCH_STARTS_AGAIN && failure == campaign->failures ? failure->seconds : 0;
        replay_free(&failure->replay);
        finding_free(&failure->finding);
    }
    campaign->failure_count = 0;
    campaign->deadline += seconds_now() - start;
    return sequel;
}

static enum sequel search_until_settled(struct campaign *campaign) {
    uint64_t last_number = campaign->search.runs ? campaign->search.runs : UINT64_MAX;
    for (;;) {
        search_on_all_jobs(campaign);
        if (campaign->late_is_untried && has_more_runs(campaign)) {
            try_late_snapshot(campaign);
            search_on_all_jobs(campaign);
        }
        enum sequel sequel = settle_failures(campaign);
        if (sequel != SEARCH_GOES_ON)
            return sequel;
        if (!campaign->paused || campaign->result->skipped.message)
            return SEARCH_ENDS;
        campaign->paused = false;
        campaign->last_number = last_number;
    }
}

/* Returns true if `search` now has another setting, in which it must be made again. */
static bool search_in_one_setting(struct target *target, struct search *search, double start,
                                  struct target_result *result) {
    unsigned jobs = search->jobs;
    struct campaign campaign = {.target = target,
                                .search = *search,
                                .profile = allocate(sizeof *campaign.profile),
                                .late_profile = allocate(sizeof *campaign.late_profile),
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
            campaign.jobs[i].workers[kind] = worker_new(target, &settings, claim_processor(i));
        }
    report_progress(&campaign, "setting up");
    bool again = calibrate(&campaign, target) && search_until_settled(&campaign) == SEARCH_STARTS_AGAIN;
    if (again) {
        double left = campaign.deadline - seconds_now(), least = search->seconds < LEAST_SECONDS_AFTER_CURE
                                                                     ? search->seconds
                                                                     : LEAST_SECONDS_AFTER_CURE;
        campaign.search.seconds = search->seconds && left > least ? left : least;
        campaign.search.limits = search->limits;
        campaign.search.late = false;
        *search = campaign.search;
        forget_runs(result);
    } else {
        if (!result->runs && !result->skipped.message && search->shards == 1)
            refuse(&result->skipped, EXIT_CANNOT_TEST, "no run was made");
        note_orders_tried(target, search, result);
        coverage_conclude(campaign.coverage, result);
    }
    for (unsigned i = 0; i < RUN_KINDS * jobs; i++)
        worker_free(campaign.jobs[i / RUN_KINDS].workers[i % RUN_KINDS]);
    coverage_free(campaign.coverage);
    free(campaign.failures);
    free(campaign.jobs);
    free(campaign.profile);
    free(campaign.late_profile);
    return again;
}

void run_campaign(struct target *target, const struct search *search, struct target_result *result) {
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
    /* Each cure turns one fiction off for good, so this ends. */
    while (search_in_one_setting(target, &own, start, result))
        continue;
    move_to_processor(-1);
    result->seconds = seconds_now() - start;
}
