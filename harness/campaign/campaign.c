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
    struct failure *known = NULL;
    for (size_t i = 0; i < campaign->failure_count; i++)
        if (strcmp(campaign->failures[i].finding.signature, finding.signature) == 0)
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
    if ((stops || campaign->failure_count >= MOST_DISTINCT_FAILURES) && number < campaign->last_number)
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
    if (!outcome_failed(&outcome) && !campaign->search.fuzzer && plan_steered_run(&outcome, number, &child))
        outcome = worker_run(worker, &child, campaign->search.limits);
    if (outcome_failed(&outcome))
        record_failure(campaign, worker, &outcome, number);
}

static bool has_more_runs(const struct campaign *campaign) {
    return campaign->next_number <= campaign->last_number && !interrupted &&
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

/* Returns false if the failure that stopped the search was none, so that it should go on. */
static bool settle_failures(struct campaign *campaign) {
    struct target_result *result = campaign->result;
    bool stopped = false, dismissed = false;
    if (campaign->failure_count)
        qsort(campaign->failures, campaign->failure_count, sizeof *campaign->failures, by_first_run);
    for (struct job *job = campaign->jobs; job < campaign->jobs + campaign->search.jobs; job++)
        set_cancelled(job, false);
    for (struct failure *failure = campaign->failures; failure < campaign->failures + campaign->failure_count;
         failure++) {
        const struct gs_settings *settings = &failure->replay.settings;
        bool late = settings->late && !campaign->search.settings.late;
        struct worker *worker = campaign->jobs->workers[settings->chaos ? RUN_IN_CHAOS
                                                        : late          ? RUN_LATE
                                                                        : RUN_WHOLE];
        report_progress(campaign, "shrinking and confirming");
        bool kept = !stopped && (failure->finding.ignored || campaign->search.only_detect ||
                                 settle_failure_of_any_kind(failure, worker, campaign->search.out));
        dismissed |= !stopped && !kept;
        campaign->search.late &= stopped || kept || !late;
        stopped |= kept && !failure->finding.ignored && !campaign->search.keep_going;
        replay_free(&failure->replay);
        if (kept)
            *APPEND(result->findings, result->finding_count) = failure->finding;
        else
            finding_free(&failure->finding);
    }
    campaign->failure_count = 0;
    return stopped || !dismissed || campaign->search.keep_going;
}

void run_campaign(struct target *target, const struct search *search, struct target_result *result) {
    struct campaign campaign = {.target = target,
                                .search = *search,
                                .profile = allocate(sizeof *campaign.profile),
                                .late_profile = allocate(sizeof *campaign.late_profile),
                                .start = seconds_now(),
                                .jobs = allocate(search->jobs * sizeof *campaign.jobs),
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .result = result,
                                .coverage = coverage_new(),
                                .next_number = 1 + (search->shard ? search->shard : search->shards)};
    struct search *own = &campaign.search;
    /* Shards that share a folder meet the same failure in different runs, and each keeps its own replay. */
    AUTO_FREE char *shard_folder = format("%s/shard-%u", search->out, search->shard + 1);
    own->out = search->shards > 1 ? shard_folder : search->out;
    if (!own->runs && !own->seconds && !(own->runs = target->runs))
        own->seconds = DEFAULT_SECONDS;
    if (own->finalize == FINALIZE_UNSTATED)
        own->finalize = target->finalize;
    campaign.last_number = own->runs ? own->runs : UINT64_MAX;
    for (unsigned i = 0; i < search->jobs; i++)
        for (int kind = 0; kind < RUN_KINDS; kind++) {
            struct gs_settings settings = settings_for(&target->spec, search->settings);
            settings.chaos = kind == RUN_IN_CHAOS;
            settings.late |= kind == RUN_LATE;
            campaign.jobs[i].campaign = &campaign;
            campaign.jobs[i].workers[kind] = worker_new(target, &settings, claim_processor(i));
        }

    report_progress(&campaign, "setting up");
    for (bool going = calibrate(&campaign, target); going;) {
        search_on_all_jobs(&campaign);
        if (campaign.late_is_untried && has_more_runs(&campaign)) {
            try_late_snapshot(&campaign);
            search_on_all_jobs(&campaign);
        }
        going = !settle_failures(&campaign);
        campaign.last_number = own->runs ? own->runs : UINT64_MAX;
        own->limits.timeout *= 2;
    }
    if (!result->runs && !result->skipped.message && search->shards == 1)
        refuse(&result->skipped, EXIT_CANNOT_TEST, "no run was made");
    note_orders_tried(target, search, result);
    for (unsigned i = 0; i < RUN_KINDS * search->jobs; i++)
        worker_free(campaign.jobs[i / RUN_KINDS].workers[i % RUN_KINDS]);
    move_to_processor(-1);
    result->seconds = seconds_now() - campaign.start;
    coverage_free(campaign.coverage);
    free(campaign.failures);
    free(campaign.jobs);
    free(campaign.profile);
    free(campaign.late_profile);
}
