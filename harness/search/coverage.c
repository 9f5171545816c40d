/* What a campaign has covered, and its warnings, in memory that does not grow with the number of runs. */
#include "search/campaign.h"

#include <stdlib.h>
#include <string.h>

/* Sizes of the bitmaps that count distinct schedules and sites. Past some millions of runs, collisions make
 * the counts a little low. */
#define SCHEDULE_BITS (1u << 27)
#define SITE_BITS (1u << 20)
#define MOST_LOCK_ORDERS 32 /* A result holds no more warnings than that. */
#define FEW_RUNS 20         /* Each strategy has had only a run or two by then. */

struct coverage {
    uint8_t schedules[SCHEDULE_BITS / 8], sites[SITE_BITS / 8];
    /* Pairs of places that take two locks in opposite orders. If the same thread always comes first, a join
     * or a queue most likely orders the two, and then they cannot deadlock. */
    struct lock_order {
        uint32_t sides[2];
        bool overtaken; /* the second side has also been seen first */
        char *summary;
    } lock_orders[MOST_LOCK_ORDERS];
    size_t lock_order_count;
};

struct coverage *coverage_new(void) {
    return allocate(sizeof(struct coverage));
}

void coverage_free(struct coverage *coverage) {
    for (size_t i = 0; i < coverage->lock_order_count; i++)
        free(coverage->lock_orders[i].summary);
    free(coverage);
}

static bool is_new(uint8_t *bits, uint32_t index) {
    bool was_clear = !(bits[index / 8] & 1 << index % 8);
    bits[index / 8] |= 1 << index % 8;
    return was_clear;
}

void coverage_add_lock_orders(struct coverage *coverage, const struct outcome *outcome) {
    const struct gs_warning_record *warning;
    FOR_EACH_RECORD (warning, outcome->channel, GS_REC_WARNING) {
        const uint32_t *sides = warning->sides;
        struct lock_order *known = coverage->lock_orders, *end = known + coverage->lock_order_count;
        if (warning->kind != GS_WARN_LOCK_ORDER)
            continue;
        while (known < end && (known->sides[0] ^ known->sides[1]) != (sides[0] ^ sides[1]))
            known++;
        if (known < end)
            known->overtaken |= known->sides[0] != sides[0];
        else if (coverage->lock_order_count < MOST_LOCK_ORDERS)
            coverage->lock_orders[coverage->lock_order_count++] = (struct lock_order){
                {sides[0], sides[1]}, false, copy_text(log_text(outcome->channel, warning->text))};
    }
}

void coverage_conclude(const struct coverage *coverage, struct target_result *result) {
    bool deadlocked = false, lost_control = false;
    for (size_t i = 0; i < result->finding_count; i++)
        deadlocked |= result->findings[i].kind == GS_FAIL_DEADLOCK;
    for (size_t i = 0; i < coverage->lock_order_count; i++)
        if (coverage->lock_orders[i].overtaken || deadlocked)
            add_warning(result, GS_WARN_LOCK_ORDER, coverage->lock_orders[i].summary);
    for (size_t i = 0; i < result->warning_count; i++)
        lost_control |= result->warnings[i].kind == GS_WARN_UNCONTROLLED;
    if (lost_control)
        add_note(
            result, GS_NOTE_CONTROL_LOST,
            "Part of the program ran outside our control, and the orders of events there were not searched.");
    if (result->skipped.message || target_failed(result, false))
        return;
    if (result->runs < FEW_RUNS && !result->note)
        add_note(result, GS_NOTE_FEW_RUNS,
                 "Only %lu run%s made, and run 1 forces nothing, so this verdict says little. Allow more "
                 "with --time or --runs, or make the program shorter.",
                 result->runs, result->runs == 1 ? " was" : "s were");
    if (!result->choices && !result->chaos_runs)
        add_note(result, GS_NOTE_ONE_THREAD,
                 "There was nothing to interleave: no two threads could ever run at once.");
}

void coverage_add(struct coverage *coverage, struct target_result *result, const struct outcome *outcome) {
    const struct gs_channel *channel = outcome->channel;
    result->schedules += is_new(coverage->schedules, channel->tally.schedule % SCHEDULE_BITS);
    for (size_t i = 0; i < channel->made_count && i < GS_MAX_OVERRIDES; i++)
        if (channel->made[i].action == GS_COLLECT)
            result->collection_sites += is_new(coverage->sites, channel->made[i].site % SITE_BITS);
    coverage_add_lock_orders(coverage, outcome);
    tally_run(result, outcome);
}
