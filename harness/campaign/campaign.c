/* The search. Run 1 is the default schedule: it warms caches, gives the strategies their profile and the
 * other runs their time limit, and so every shard makes it. After it, each job takes the next number. */
#include "campaign/campaign.h"

#include "campaign/fuzz.h"
#include "campaign/imports.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SLOWDOWN_ALLOWED 20
#define SHORTEST_TIMEOUT 5.0
#define LONGEST_SLEEP_IN_CHAOS 250000000 /* nanoseconds */
#define MOST_DISTINCT_FAILURES 32
#define PROGRESS_NANOSECONDS 100000000

struct job {
    struct campaign *campaign;
    struct worker *workers[2]; /* controlled, and chaos */
    uint64_t number;           /* of the run that it is making, or 0 */
    pthread_t thread;
};

struct campaign {
    const struct target *target;
    struct search search;
    struct gs_profile *profile;
    bool suits_chaos;
    double start, deadline;
    struct job *jobs;

    pthread_mutex_t lock; /* guards all below, and each job's number */
    struct target_result *result;
    struct coverage *coverage;
    uint64_t next_number, last_number;
    struct failure *failures;
    size_t failure_count;
};

static void record_failure(struct campaign *campaign, const struct worker *worker,
                           const struct outcome *outcome, uint64_t number) {
    struct finding finding = finding_identify(outcome);
    finding.first_run = number;
    finding.first_seconds = seconds_now() - campaign->start;
    finding.ignored = strings_contain(&campaign->search.ignored, finding.signature);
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
            job->workers[0]->cancelled = job->workers[1]->cancelled = true;
    pthread_mutex_unlock(&campaign->lock);
}

/* Counts a run, and makes its steered child if it has one. */
static void account_for(struct campaign *campaign, struct worker *worker, struct outcome outcome,
                        uint64_t number) {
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

static bool take_number(struct job *job) {
    struct campaign *campaign = job->campaign;
    pthread_mutex_lock(&campaign->lock);
    bool more =
        campaign->next_number <= campaign->last_number && !interrupted && seconds_now() < campaign->deadline;
    job->number = more ? campaign->next_number : 0;
    campaign->next_number += more ? campaign->search.shards : 0;
    pthread_mutex_unlock(&campaign->lock);
    return more;
}

static void *work_for_fuzzer(void *data) {
    struct job *job = data;
    struct campaign *campaign = job->campaign;
    struct outcome outcome;
    while (take_number(job) && fuzzer_run(campaign->search.fuzzer, job - campaign->jobs, job->workers[0],
                                          campaign->search.limits, &outcome))
        account_for(campaign, job->workers[0], outcome, job->number);
    return NULL;
}

static void *work(void *data) {
    struct job *job = data;
    struct campaign *campaign = job->campaign;
    while (take_number(job)) {
        struct worker *worker =
            job->workers[runs_in_chaos(&campaign->search, campaign->suits_chaos, job->number)];
        struct schedule schedule = plan_run_on(worker, &campaign->search, job->number);
        account_for(campaign, worker, worker_run(worker, &schedule, campaign->search.limits), job->number);
        schedule_free(&schedule);
    }
    return NULL;
}

/* An extension built with ASan needs that library loaded before all others, and says so. */
static bool add_sanitizer(struct target *target, const struct outcome *outcome) {
    AUTO_FREE char *errors = read_tail(outcome->output[1], 4096);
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

static bool calibrate(struct campaign *campaign, struct target *target) {
    struct search *search = &campaign->search;
    struct worker *worker = campaign->jobs->workers[search->mode == MODE_CHAOS];
    if (!check_imports_alone(worker, search, &campaign->result->skipped))
        return false;
    struct schedule schedule = plan_run_on(worker, search, 1);
    struct limits limits = {search->limits.timeout ? search->limits.timeout : FIRST_RUN_LIMIT,
                            search->limits.memory};
    struct outcome outcome = worker_run(worker, &schedule, limits);
    /* A process that has filled a cache is not in the state that later ones will be in. */
    if (add_sanitizer(target, &outcome) ||
        (outcome.channel->wrote_cache && outcome.ending == ENDED_BY_ITSELF)) {
        worker_stop(worker);
        outcome = worker_run(worker, &schedule, limits);
    }
    uint64_t step_cost = outcome.channel->profile.step_cost;
    if (step_cost && !worker->settings.step_cost && outcome.ending == ENDED_BY_ITSELF) {
        for (struct job *job = campaign->jobs; job < campaign->jobs + search->jobs; job++)
            job->workers[0]->settings.step_cost = step_cost;
        worker_stop(worker);
        outcome = worker_run(worker, &schedule, limits);
    }
    if (!outcome_is_usable(worker, &outcome, &campaign->result->skipped))
        return false;

    *campaign->profile = outcome.channel->profile;
    /* In chaos mode a sleep takes its real time, for which the limits would not allow. */
    campaign->suits_chaos =
        outcome.channel->free_threaded && campaign->profile->slept < LONGEST_SLEEP_IN_CHAOS;
    campaign->deadline = search->seconds ? seconds_now() - outcome.seconds + search->seconds : 1e300;
    if (!search->limits.timeout && outcome.ending == ENDED_BY_ITSELF)
        limits.timeout = timeout_after(outcome.seconds);
    search->limits = limits;
    for (struct job *job = campaign->jobs; job < campaign->jobs + search->jobs; job++)
        job->workers[0]->profile = campaign->profile;
    if (search->shard == 0)
        account_for(campaign, worker, outcome, 1);
    return true;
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
        if (pthread_create(&job->thread, NULL, campaign->search.fuzzer ? work_for_fuzzer : work, job) != 0)
            die(EXIT_CANNOT_TEST, "cannot start %u jobs", campaign->search.jobs);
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
        job->workers[0]->cancelled = job->workers[1]->cancelled = false;
    for (struct failure *failure = campaign->failures; failure < campaign->failures + campaign->failure_count;
         failure++) {
        struct worker *worker = campaign->jobs->workers[failure->replay.settings.chaos];
        report_progress(campaign, "shrinking and confirming");
        bool kept = !stopped && (failure->finding.ignored || campaign->search.only_detect ||
                                 settle_failure_of_any_kind(failure, worker, campaign->search.out));
        dismissed |= !stopped && !kept;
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
        for (int chaos = 0; chaos < 2; chaos++) {
            struct gs_settings settings = settings_for(&target->spec, search->settings);
            settings.chaos = chaos;
            campaign.jobs[i].campaign = &campaign;
            campaign.jobs[i].workers[chaos] = worker_new(target, &settings, claim_processor(i));
        }

    report_progress(&campaign, "setting up");
    for (bool going = calibrate(&campaign, target); going;) {
        search_on_all_jobs(&campaign);
        going = !settle_failures(&campaign);
        campaign.last_number = own->runs ? own->runs : UINT64_MAX;
        own->limits.timeout *= 2;
    }
    if (!result->runs && !result->skipped.message && search->shards == 1)
        refuse(&result->skipped, EXIT_CANNOT_TEST, "no run was made");
    note_orders_tried(target, search, result);
    for (unsigned i = 0; i < 2 * search->jobs; i++)
        worker_free(campaign.jobs[i / 2].workers[i % 2]);
    move_to_processor(-1);
    result->seconds = seconds_now() - campaign.start;
    coverage_free(campaign.coverage);
    free(campaign.failures);
    free(campaign.jobs);
    free(campaign.profile);
}
