/* Which wake-ups of an event loop, and which arrivals at its sockets, a run makes late. */
#include "runtime/sched/strategies/strategy.h"

/* With threads, one run in so many has delays, so that most runs keep their time for stalls. */
#define THREADED_ODDS 3
#define MOST_EXPECTED 3 /* A run expects from one to about twice this many delays of a kind. */
/* A short delay lets a few turns of the loop go by, and a long one lets timers come due. */
#define SHORTEST GS_MICROSECOND
#define SHORT_SPREAD 63
#define SHORT_ODDS 3
#define LONG_HALVINGS 6 /* A long delay is the longest, halved up to so many times less one. */
/* The network gets this share of the run's time for stalls. Programs rightly count on loopback being quick.
 */
#define NETWORK_SHARE 2

enum kinds {
    WAKE_UPS = 1,
    ARRIVALS = 2,
    JITTER = 4
}; /* With JITTER, half of all arrivals are a little late. */

static const unsigned mixtures[] = {WAKE_UPS,          ARRIVALS, ARRIVALS, WAKE_UPS | ARRIVALS,
                                    WAKE_UPS | JITTER, JITTER};
static bool has_begun;
static unsigned kinds;
static uint64_t expected, network_left;

void gs_profile_count_loop_event(enum gs_event event) {
    struct gs_profile *profile = &gs.channel->profile;
    profile->wake_ups += event == GS_EV_WAKE;
    profile->arrivals += event == GS_EV_ARRIVAL;
    profile->has_rivals |= gs.channel->tally.threads > 1;
}

/* It draws only once the run has a loop, so other programs keep their schedules. */
static void begin(void) {
    has_begun = true;
    kinds = gs.channel->profile.has_rivals && !gs_one_in(THREADED_ODDS)
                ? 0
                : mixtures[gs_below(GS_LENGTH(mixtures))];
    expected = gs_log_uniform(MOST_EXPECTED);
    network_left = gs.settings.max_stall / NETWORK_SHARE;
}

static uint64_t short_delay(void) {
    return SHORTEST * gs_log_uniform(SHORT_SPREAD);
}

static uint64_t long_delay(uint64_t longest) {
    uint64_t limit = longest >> gs_below(LONG_HALVINGS);
    return limit - gs_below(limit / 2);
}

uint64_t gs_delay_policy_choose(const struct gs_moment *moment) {
    const struct gs_profile *profile = &gs.channel->profile;
    if (gs.plan.observe)
        return 0;
    if (!has_begun)
        begin();
    if (moment->event == GS_EV_WAKE)
        return (kinds & WAKE_UPS) && gs_below(profile->wake_ups + expected) < expected
                   ? long_delay(gs.settings.max_stall)
                   : 0;
    uint64_t length = 0;
    if ((kinds & ARRIVALS) && gs_below(profile->arrivals + expected) < expected)
        length = gs_one_in(SHORT_ODDS) ? short_delay() : long_delay(network_left);
    else if ((kinds & JITTER) && gs_one_in(2))
        length = short_delay();
    length = length < network_left ? length : network_left;
    network_left -= length;
    return length;
}
