/* Runs that aim at races on files. Run 1 logs which processes touch which files. A *try* repeats run 1, but
 * stalls a process just before one of its conflicting accesses, so that the others get there first. Every
 * other try also stalls a second process, until the first has gone on. That is what it takes to get past a
 * lock which does not quite exclude. */
#include "analysis/files/file_accesses.h"
#include "search/campaign.h"

#include <stdlib.h>

#define MOST_AIMS 1024
#define PAIRED_AIMS 64  /* Pairs are made from so many of the likeliest aims. */
#define OPENING_TRIES 4 /* From run 2 on, so many runs in a row are tries with one stall. */
#define TRY_EVERY 2     /* After those, one run in so many is a try. It has no common factor with GS_LAP. */
#define FIRST_SHARE 3   /* The first stall of a pair gets the time for stalls divided by this. */

/* Lower is likelier. Acting on what one has just seen is the usual race, and so is one between two calls into
 * a library that guards each by itself. Inside one call of native code, such as a database's, a race is least
 * likely. A process that only starts and joins the others seldom races with them. */
static unsigned rank_of(const struct file_access *access) {
    unsigned kind = !access->starts_call                                ? 4
                    : access->follows_look                              ? 0
                    : changes_file(access) || access->starts_users_call ? 1
                                                                        : 2;
    return 2 * access->visit + kind + (access->record.head.process ? 0 : 2);
}

static int by_rank(const void *left, const void *right) {
    const struct file_access *a = left, *b = right;
    if (rank_of(a) != rank_of(b))
        return rank_of(a) < rank_of(b) ? -1 : 1;
    return comes_before(a, b) ? -1 : comes_before(b, a);
}

/* The pairs go by the sum of their two positions, so that the likeliest aims are combined first. */
static struct file_tries pairs_of(const struct file_access *aims, size_t count) {
    struct file_tries pairs = {0};
    count = count < PAIRED_AIMS ? count : PAIRED_AIMS;
    for (size_t sum = 1; sum < 2 * count; sum++)
        for (size_t i = sum < count ? 0 : sum - count + 1; 2 * i < sum; i++) {
            const struct file_access *a = &aims[i], *b = &aims[sum - i];
            if (a->record.head.process != b->record.head.process)
                *APPEND(pairs.items, pairs.count) = (struct file_try){
                    (comes_before(a, b) ? a : b)->record.before, (comes_before(a, b) ? b : a)->record.before};
        }
    return pairs;
}

struct file_tries file_tries_of(const struct outcome *first_run) {
    struct file_accesses accesses = file_accesses_of(first_run->channel);
    size_t count = 0;
    for (size_t i = 0; i < accesses.count; i++)
        if (accesses.items[i].conflicts)
            accesses.items[count++] = accesses.items[i];
    if (count)
        qsort(accesses.items, count, sizeof *accesses.items, by_rank);
    count = count < MOST_AIMS ? count : MOST_AIMS;
    struct file_tries pairs = pairs_of(accesses.items, count), tries = {0};
    for (size_t i = 0; i < count || i < pairs.count + OPENING_TRIES; i++) {
        if (i >= OPENING_TRIES && i - OPENING_TRIES < pairs.count)
            *APPEND(tries.items, tries.count) = pairs.items[i - OPENING_TRIES];
        if (i < count)
            *APPEND(tries.items, tries.count) = (struct file_try){.first = accesses.items[i].record.before};
    }
    free(pairs.items);
    free(accesses.items);
    return tries;
}

static void add_stall(struct schedule *schedule, struct gs_override point, uint64_t length) {
    point.action = GS_STALL;
    point.argument = length;
    *APPEND(schedule->overrides, schedule->count) = point;
}

void plan_file_try(const struct search *search, uint64_t number, struct schedule *schedule) {
    uint64_t index = number - 2, most = search->settings.max_stall;
    if (number < 2 || search->strategy || search->gc_threshold || most < FIRST_SHARE)
        return;
    if (index >= OPENING_TRIES) {
        if ((index - OPENING_TRIES) % TRY_EVERY != TRY_EVERY - 1)
            return;
        index = OPENING_TRIES + (index - OPENING_TRIES) / TRY_EVERY;
    }
    if (index >= search->file_tries.count)
        return;
    const struct file_try *try = &search->file_tries.items[index];
    uint8_t finalize = schedule->plan.finalize;
    *schedule = plan_run(search, 1);
    schedule->plan.calibrate = false;
    schedule->plan.finalize = finalize;
    add_stall(schedule, try->first, try->second.thread ? most / FIRST_SHARE : most);
    if (try->second.thread)
        add_stall(schedule, try->second, most - most / FIRST_SHARE);
}
