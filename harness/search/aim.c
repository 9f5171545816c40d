/* Aims runs at the conflicts in Python code. docs/how-it-works.md has the method.
 *
 * A survey is a shadowed run that finds conflicts. Surveys are made at fixed run numbers, by every shard, and
 * ever more rarely. Each begins a round a little later, so that the other jobs need not wait for it. What an
 * aimed run shows changes no later one. So run k is the same whatever the jobs and the shards are. */
#include "analysis/uses/uses.h"
#include "search/campaign.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The first survey comes when the runs so far have cost about as much as it will. Its cost goes with the
 * amount of code, for which the profile's spots stand. */
#define EVENTS_FOR_A_SPOT 2500
#define EARLIEST_SURVEY 12
#define LATEST_FIRST_SURVEY 256
#define SURVEY_GROWTH 4
#define MOST_SURVEYS 8
#define SURVEY_STREAM 9
/* One run in AIM_EVERY is aimed until a round's conflicts have had TRIES_EACH on average, and then one in
 * RARELY of those. AIM_EVERY has no common factor with the other periods of the search. */
#define AIM_EVERY 3
#define TRIES_EACH 32
#define RARELY 4
/* From this run on, each survey comes with so many learning runs of each strategy. */
#define FIRST_LEARNING 512
#define LEARNING_RUNS 4
#define NEWNESS 4 /* A conflict weighs so many times more in the round that first has it. */

struct aim {
    const struct search *search;
    uint64_t first_survey;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t survey_ended;
    bool is_surveying;
    unsigned rounds;
    struct round {
        size_t count;   /* It has the first so many conflicts, */
        uint64_t *ends; /* laid out along a line, each as wide as it weighs. */
        enum gs_strategy_id
            favourite; /* It gets a third of the runs beside its share; or GS_STRATEGY_GIVEN. */
    } each[MOST_SURVEYS];
    bool learnt[GS_MOST_WATCHED]; /* the orders that learning runs have shown; only the surveying job uses it
                                   */
    struct python_conflicts conflicts;
    uint8_t *held_sides; /* for each conflict */
};

struct aim *aim_new(const struct search *search, const struct outcome *first) {
    const struct gs_profile *profile = &first->channel->profile;
    if (!profile->has_own_threads || !(profile->count[GS_PLACE_OWN] + profile->count[GS_PLACE_LIBRARY]) ||
        !*first->channel->python_version || search->strategy || search->gc_threshold ||
        search->mode == MODE_CHAOS || !search->settings.max_stall)
        return NULL;
    uint64_t spots = 0;
    for (size_t class = 0; class < GS_PLACE_OWN_ALLOC; class ++)
        spots += profile->count[class];
    uint64_t number = spots * EVENTS_FOR_A_SPOT / (events_of(profile) + EVENTS_FOR_A_FORK);
    struct aim *aim = allocate(sizeof *aim);
    *aim = (struct aim){.search = search,
                        .first_survey = number < EARLIEST_SURVEY       ? EARLIEST_SURVEY
                                        : number > LATEST_FIRST_SURVEY ? LATEST_FIRST_SURVEY
                                                                       : number,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .survey_ended = PTHREAD_COND_INITIALIZER};
    return aim;
}

static uint64_t number_of_survey(const struct aim *aim, unsigned index) {
    uint64_t number = aim->first_survey;
    while (index--)
        number *= SURVEY_GROWTH;
    return number;
}

static uint64_t start_of_round(const struct aim *aim, unsigned index) {
    return number_of_survey(aim, index) + aim->first_survey / 2;
}

static void begin_round(struct aim *aim, const struct outcome *survey, enum gs_strategy_id favourite) {
    size_t known = aim->conflicts.count;
    if (outcome_complete(survey))
        add_python_conflicts(&aim->conflicts, survey->channel);
    size_t count = aim->conflicts.count;
    struct round *round = &aim->each[aim->rounds++];
    *round = (struct round){count, allocate((count + 1) * sizeof *round->ends), favourite};
    for (size_t i = 0; i < count; i++)
        round->ends[i] =
            (i ? round->ends[i - 1] : 0) + aim->conflicts.items[i].weight * (i < known ? 1 : NEWNESS);
    aim->held_sides = checked_memory(realloc(aim->held_sides, count + 1));
    memset(aim->held_sides + known, 0, count - known);
}

/* Every other survey keeps the threads abreast, and the rest take the paths of an ordinary run. `like` has
 * what a fuzzer gives the program. A failure is for an ordinary run to show. */
static struct outcome make_survey(const struct aim *aim, struct worker *worker, unsigned index,
                                  const struct gs_plan *like) {
    struct schedule schedule = {.plan = {.seed = gs_mix(gs_mix(aim->search->seed, index), SURVEY_STREAM),
                                         .strategy = index % 2 ? GS_STRATEGY_RARE : GS_STRATEGY_ABREAST,
                                         .shadow = {.is_on = true, .is_survey = true},
                                         .input = like->input,
                                         .data = like->data}};
    schedule.plan.entropy = like->feeds_back ? like->entropy : gs_mix(schedule.plan.seed, 0);
    return worker_run(worker, &schedule, aim->search->limits);
}

/* The strategy whose learning runs show the most orders of conflicts that those of earlier rounds have not.
 */
static enum gs_strategy_id choose_favourite(struct aim *aim, struct worker *worker, unsigned index,
                                            const struct gs_plan *like) {
    uint64_t number = number_of_survey(aim, index);
    bool shown[GS_STRATEGY_STEER][GS_MOST_WATCHED] = {0};
    if (number < FIRST_LEARNING || like->feeds_back)
        return GS_STRATEGY_GIVEN;
    aim_list_spots(aim, number, &worker->channel->watched);
    if (!worker->channel->watched.count)
        return GS_STRATEGY_GIVEN;
    for (enum gs_strategy_id strategy = GS_STRATEGY_STARVE; strategy < GS_STRATEGY_STEER; strategy++)
        for (uint64_t i = 0; i < LEARNING_RUNS; i++) {
            uint64_t seed = gs_mix(gs_mix(aim->search->seed, number + i), SURVEY_STREAM + strategy);
            struct schedule schedule = {
                .plan = {.seed = seed, .entropy = seed, .strategy = strategy, .feeds_back = true}};
            if (worker_run(worker, &schedule, aim->search->limits).ending != ENDED_BY_ITSELF)
                return GS_STRATEGY_GIVEN;
            for (size_t side = 0; side < GS_MOST_WATCHED; side++)
                shown[strategy][side] |= worker->channel->feedback.came_second[side] && !aim->learnt[side];
        }
    enum gs_strategy_id favourite = GS_STRATEGY_GIVEN;
    unsigned most = 0, fewest = GS_MOST_WATCHED;
    for (enum gs_strategy_id strategy = GS_STRATEGY_STARVE; strategy < GS_STRATEGY_STEER; strategy++) {
        unsigned news = 0;
        for (size_t side = 0; side < GS_MOST_WATCHED; side++) {
            news += shown[strategy][side];
            aim->learnt[side] |= shown[strategy][side];
        }
        favourite = news > most ? strategy : favourite;
        most = news > most ? news : most;
        fewest = news < fewest ? news : fewest;
    }
    return most > fewest ? favourite : GS_STRATEGY_GIVEN;
}

static void make_due_surveys(struct aim *aim, struct worker *worker, uint64_t number,
                             const struct gs_plan *like) {
    for (unsigned next; (next = aim->rounds) < MOST_SURVEYS && number >= number_of_survey(aim, next) &&
                        (!aim->search->runs || aim->search->runs > start_of_round(aim, next));) {
        if (aim->is_surveying && number < start_of_round(aim, next))
            return;
        if (aim->is_surveying) {
            pthread_cond_wait(&aim->survey_ended, &aim->lock);
            continue;
        }
        aim->is_surveying = true;
        pthread_mutex_unlock(&aim->lock);
        enum gs_strategy_id favourite = choose_favourite(aim, worker, next, like);
        struct outcome survey = make_survey(aim, worker, next, like);
        pthread_mutex_lock(&aim->lock);
        aim->is_surveying = false;
        pthread_cond_broadcast(&aim->survey_ended);
        if (survey.ending == ENDED_CANCELLED)
            return;
        begin_round(aim, &survey, favourite);
    }
}

/* The number of rounds that have begun by that run. */
static unsigned rounds_at(const struct aim *aim, uint64_t number) {
    unsigned count = aim->rounds;
    while (count && number < start_of_round(aim, count - 1))
        count--;
    return count;
}

/* Two aimed runs in a row take the two orders of a conflict. The next pair moves on along the line by the
 * golden ratio, so no conflict has a second turn long before its equals have had their first. */
static void plan_try(const struct aim *aim, const struct round *round, uint64_t turn, struct gs_plan *plan) {
    if (turn >= TRIES_EACH * round->count) {
        if (turn % RARELY)
            return;
        turn /= RARELY;
    }
    uint64_t fraction = gs_mix(aim->search->seed, round->count) + turn / 2 * GS_GOLDEN_STEP;
    uint64_t position = (uint64_t)((unsigned __int128)fraction * round->ends[round->count - 1] >> 64);
    size_t chosen = 0;
    while (round->ends[chosen] <= position)
        chosen++;
    plan->strategy = GS_STRATEGY_MEET;
    plan->round = 2 * chosen + turn % 2;
    plan->withhold = plan->scan_all = false;
    memcpy(plan->focus, aim->conflicts.items[chosen].spots, sizeof plan->focus);
}

void aim_run(struct aim *aim, struct worker *worker, uint64_t number, struct gs_plan *plan) {
    if (!aim)
        return;
    pthread_mutex_lock(&aim->lock);
    make_due_surveys(aim, worker, number, plan);
    unsigned rounds = rounds_at(aim, number);
    bool has_no_aim = plan->strategy >= GS_STRATEGY_STARVE && plan->strategy < GS_STRATEGY_STEER;
    if (rounds && aim->each[rounds - 1].count && has_no_aim && number % AIM_EVERY == 0)
        plan_try(aim, &aim->each[rounds - 1], (number - start_of_round(aim, rounds - 1)) / AIM_EVERY, plan);
    else if (rounds && aim->each[rounds - 1].favourite && has_no_aim && number % AIM_EVERY == 1)
        plan->strategy = aim->each[rounds - 1].favourite;
    pthread_mutex_unlock(&aim->lock);
}

void aim_observe(struct aim *aim, const struct outcome *outcome) {
    const struct gs_channel *channel = outcome->channel;
    if (!aim || channel->plan.strategy != GS_STRATEGY_MEET)
        return;
    pthread_mutex_lock(&aim->lock);
    uint64_t chosen = channel->plan.round / 2;
    if (chosen < aim->conflicts.count)
        aim->held_sides[chosen] |= channel->tally.held_sides;
    pthread_mutex_unlock(&aim->lock);
}

static int by_spot(const void *left, const void *right) {
    const struct gs_watched_spot *a = left, *b = right;
    return a->spot != b->spot ? (a->spot < b->spot ? -1 : 1) : (int)a->side - (int)b->side;
}

void aim_list_spots(struct aim *aim, uint64_t number, struct gs_watched_spots *watched) {
    uint32_t count = 0;
    if (aim) {
        pthread_mutex_lock(&aim->lock);
        unsigned rounds = rounds_at(aim, number);
        for (; rounds && count < 2 * aim->each[rounds - 1].count && count < GS_MOST_WATCHED; count++)
            watched->items[count] =
                (struct gs_watched_spot){aim->conflicts.items[count / 2].spots[count % 2], count};
        pthread_mutex_unlock(&aim->lock);
    }
    qsort(watched->items, count, sizeof *watched->items, by_spot);
    watched->count = count;
}

void aim_conclude(struct aim *aim, struct target_result *result) {
    if (!aim)
        return;
    result->python_conflicts = aim->conflicts.count;
    result->python_conflicts_tried = 0;
    for (size_t i = 0; i < aim->conflicts.count; i++)
        result->python_conflicts_tried += aim->held_sides[i] == 3;
    for (unsigned i = 0; i < aim->rounds; i++)
        free(aim->each[i].ends);
    free(aim->conflicts.items);
    free(aim->held_sides);
    free(aim);
}
