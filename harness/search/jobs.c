/* Makes runs on several jobs at once. Each job takes the next number, and asks the source for that run. */
#include "search/jobs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PROGRESS_NANOSECONDS 100000000 /* between two updates of the progress line */

void set_cancelled(struct job *job, bool cancelled) {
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

static void count_run(struct campaign *campaign, const struct worker *worker, struct outcome outcome,
                      uint64_t number) {
    pthread_mutex_lock(&campaign->lock);
    if (outcome_is_usable(worker, &outcome, &campaign->result->skipped)) {
        campaign->result->runs++;
        add_run_number(campaign->result, number, campaign->search.shards);
        coverage_add(campaign->coverage, campaign->result, &outcome);
    } else {
        campaign->last_number = 0;
    }
    pthread_mutex_unlock(&campaign->lock);
}

struct outcome make_search_run(const struct search *search, struct worker *worker,
                               const struct schedule *schedule, struct limits limits) {
    /* Python's exit writes to nearly every page, which the lender would then restore for all later runs. */
    bool is_rare_exit = schedule->plan.finalize == GS_FINALIZE_ALWAYS &&
                        search->finalize != FINALIZE_ALWAYS && *worker->channel->python_version;
    return (is_rare_exit ? worker_run : worker_run_quickly)(worker, schedule, limits);
}

void account_for(struct campaign *campaign, struct run *run, struct outcome outcome) {
    const struct source *source = campaign->source;
    if (outcome.ending != ENDED_CANCELLED) {
        bool goes_on = source->observe(source->state, &campaign->search, run, &outcome);
        count_run(campaign, run->worker, outcome, run->number);
        if (goes_on) {
            outcome = worker_run(run->worker, &run->schedule, campaign->search.limits);
            pthread_mutex_lock(&campaign->lock);
            coverage_add_lock_orders(campaign->coverage, &outcome);
            pthread_mutex_unlock(&campaign->lock);
        }
    }
    if (outcome_failed(&outcome))
        record_failure(campaign, run->worker, &outcome, run->number);
    schedule_free(&run->schedule);
}

bool has_more_runs(const struct campaign *campaign) {
    return campaign->next_number <= campaign->last_number && !campaign->paused && !interrupted &&
           seconds_now() < campaign->deadline;
}

static bool take_number(struct job *job) {
    struct campaign *campaign = job->campaign;
    pthread_mutex_lock(&campaign->lock);
    bool more = has_more_runs(campaign) &&
                !(campaign->has_untried_shortcut && campaign->next_number > campaign->search.whole_runs);
    job->number = more ? campaign->next_number : 0;
    campaign->next_number += more ? campaign->search.shards : 0;
    pthread_mutex_unlock(&campaign->lock);
    return more;
}

bool plan_next(struct job *job, struct run *run) {
    struct campaign *campaign = job->campaign;
    *run = (struct run){.number = job->number, .job = job - campaign->jobs, .workers = job->workers};
    return campaign->source->next(campaign->source->state, &campaign->search, run);
}

static bool wants_native_tries(struct job *job) {
    struct campaign *campaign = job->campaign;
    pthread_mutex_lock(&campaign->lock);
    bool is_last = campaign->paused && !campaign->search.keep_going && job->number == campaign->last_number;
    bool wants = job->number <= campaign->last_number && !is_last && !interrupted &&
                 seconds_now() < campaign->deadline;
    pthread_mutex_unlock(&campaign->lock);
    return wants;
}

/* Tries start from the snapshot that the profiles had, whichever the run itself had. */
static void make_native_tries(struct job *job, struct run *run, const struct gs_plan *latest) {
    struct campaign *campaign = job->campaign;
    const struct source *source = campaign->source;
    struct native_try next;
    struct outcome outcome;
    run->worker = job->workers[campaign->search.kind_of_tries];
    while (campaign->native && wants_native_tries(job) &&
           take_native_try(campaign->native, run->worker, job->number, latest, &next)) {
        if (!make_native_try(campaign->native, run->worker, &next, &outcome))
            continue;
        run->schedule = (struct schedule){.plan = outcome.channel->plan};
        source->observe(source->state, &campaign->search, run, &outcome);
        record_failure(campaign, run->worker, &outcome, job->number);
    }
}

static void stand_in_for_tries(struct job *job) {
    struct campaign *campaign = job->campaign;
    struct worker *worker = job->workers[RUN_IN_CHAOS];
    struct outcome outcome;
    if (campaign->stand_in && wants_native_tries(job) &&
        stand_in_after(campaign->stand_in, worker, job->number, &outcome))
        record_failure(campaign, worker, &outcome, job->number);
}

static void *work(void *data) {
    struct job *job = data;
    struct campaign *campaign = job->campaign;
    for (struct run run; take_number(job) && plan_next(job, &run);) {
        struct gs_plan plan = run.schedule.plan;
        account_for(campaign, &run,
                    make_search_run(&campaign->search, run.worker, &run.schedule, campaign->search.limits));
        make_native_tries(job, &run, &plan);
        stand_in_for_tries(job);
    }
    return NULL;
}

/* A copy of the result that also has the failures which are not settled yet. The caller frees its list of
 * findings, and nothing else. */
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

void report_progress(struct campaign *campaign, const char *activity) {
    pthread_mutex_lock(&campaign->lock);
    campaign->result->seconds = seconds_now() - campaign->start;
    struct target_result so_far = result_so_far(campaign);
    if (campaign->search.progress)
        campaign->search.progress(&so_far, activity);
    free(so_far.findings);
    pthread_mutex_unlock(&campaign->lock);
}

void search_on_all_jobs(struct campaign *campaign) {
    struct job *end = campaign->jobs + campaign->search.jobs;
    for (struct job *job = campaign->jobs; job < end; job++)
        if ((errno = pthread_create(&job->thread, NULL, work, job)))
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
