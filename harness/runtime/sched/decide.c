#include "runtime/sched/decide.h"

#include "runtime/sched/strategies/strategy.h"

/* The most overrides that can be found by site, since each point has to look through them. */
#define MOST_BY_SITE 512

#define X(name, text, turns) [GS_STRATEGY_##name] = &gs_strategy_##name,
#define LARGE_ALLOCATION 512 /* bytes; at one site, all allocations from this size up share a place */
static const struct gs_strategy *const strategies[GS_STRATEGY_COUNT] = {GS_OWN_STRATEGIES(X)};
#undef X

static const struct gs_strategy *strategy; /* NULL: only the given overrides */
static uint32_t given_count;
static uint32_t visits[MOST_BY_SITE]; /* to the site of each given override */
static bool by_site, diverged;

/* The index of the first given override that is not before `key`. */
static uint32_t lower_bound(const struct gs_override *key) {
    uint32_t low = 0, high = given_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (gs_override_compare(&gs.channel->given[middle], key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void prepare(struct gs_thread *thread) {
    for (int event = 0; event < GS_EV_COUNT; event++)
        thread->cursors[event] = lower_bound(&(struct gs_override){.thread = thread->id, .event = event});
    thread->priority = gs_random_priority();
}

void gs_decide_new_thread(struct gs_thread *thread) {
    prepare(thread);
    if (strategy && strategy->meet)
        strategy->meet(thread);
}

void gs_decide_begin_run(void) {
    given_count = gs.channel->given_count;
    by_site = gs.plan.by_site && given_count <= MOST_BY_SITE;
    strategy = gs.plan.strategy < GS_STRATEGY_COUNT ? strategies[gs.plan.strategy] : NULL;
    gs_seed_strategy(gs_mix(gs.plan.seed, gs_self->id));
    FOR_EACH_THREAD (thread)
        prepare(thread);
    if (!strategy)
        return;
    strategy->begin();
    strategy->rules->begin();
    FOR_EACH_THREAD (thread)
        if (strategy->meet)
            strategy->meet(thread);
}

void gs_decide_after_fork(void) {
    gs_seed_strategy(gs_mix(gs.plan.seed, gs_self->id));
    gs_decide_new_thread(gs_self);
}

void gs_decide_nothing_more(void) {
    strategy = NULL;
    given_count = 0;
    by_site = false;
    gs.plan.calibrate = gs_member.calibrates = false;
    gs.plan.hunt.most_stops = 0;
    gs.plan.hunt.partner.argument = 0;
    FOR_EACH_THREAD (thread)
        thread->stop.argument = 0;
}

void gs_trace_moment(const struct gs_moment *moment, uint32_t what, const void *object, uint64_t other) {
    struct gs_event_record *record = gs_trace(moment->self, what, object, other);
    if (record) {
        record->count = moment->count;
        record->site = moment->site;
    }
}

static uint32_t context_of(const struct gs_thread *self) {
    return gs.plan.by_site && gs_sched.hash_callers ? gs_sched.hash_callers(self) : 0;
}

static bool record(const struct gs_moment *moment, const struct gs_override *given, enum gs_action action,
                   uint64_t argument) {
    if (gs.channel->made_count >= GS_MAX_OVERRIDES - GS_MAX_PROCESSES)
        return false;
    uint32_t context = action == GS_STOP ? 0 : context_of(moment->self);
    uint32_t visit = given && by_site && given->context == context ? visits[given - gs.channel->given] : 0;
    gs.channel->made[gs.channel->made_count++] = (struct gs_override){
        moment->self->id, moment->event, action, moment->count, argument, moment->site, visit, context};
    if (gs.plan.feeds_back)
        gs_feed_override(moment, action, argument);
    if (gs.settings.trace)
        gs_trace_moment(moment, GS_MARK_FORCED, (void *)GS_FORCED(action, moment->event), argument);
    return true;
}

static void note_divergence(const struct gs_moment *moment, const struct gs_override *expected) {
    struct gs_divergence_record *divergence =
        diverged || !gs.settings.trace ? NULL : gs_log_add(GS_REC_DIVERGENCE, sizeof *divergence);
    diverged = true;
    if (divergence) {
        divergence->expected = *expected;
        divergence->stack = gs_log_stack(moment->self);
        divergence->site = moment->site;
        divergence->step = gs_sched.steps;
    }
}

/* The given override that is due, if any, without taking it. */
static const struct gs_override *peek_given(struct gs_thread *self, enum gs_event event) {
    for (uint32_t *cursor = &self->cursors[event]; *cursor < given_count; ++*cursor) {
        const struct gs_override *given = &gs.channel->given[*cursor];
        if (given->thread != self->id || given->event != event || given->count > self->counts[event])
            break;
        if (given->count == self->counts[event])
            return given;
    }
    return NULL;
}

static bool is_possible(const struct gs_moment *moment, const struct gs_override *given) {
    const struct gs_thread *next;
    if (gs_is_loop_event(moment->event) && given->action != GS_STALL)
        return false;
    switch (given->action) {
    case GS_SWITCH:
        next = gs_thread_by_id(given->argument);
        return moment->event != GS_EV_ALLOC && next && gs_can_run(next) &&
               (next->state == GS_RUNNABLE || next->state == GS_RUNNING ||
                (gs_is_stalled(next) && moment->event != GS_EV_BLOCK));
    case GS_STALL:
        return moment->event != GS_EV_ALLOC && moment->event != GS_EV_BLOCK &&
               given->argument <= gs.settings.max_stall - gs_sched.stalled;
    case GS_COLLECT:
        return moment->event == GS_EV_ALLOC && given->argument <= 2;
    case GS_STOP:
        return moment->event != GS_EV_ALLOC && moment->event != GS_EV_BLOCK && gs_observer;
    default:
        return given->argument == gs_sched.steps;
    }
}

static bool has_given(const struct gs_thread *self, enum gs_event event, uint32_t index) {
    return index < given_count && gs.channel->given[index].thread == self->id &&
           gs.channel->given[index].event == event;
}

bool gs_may_be_given(const struct gs_thread *self, enum gs_event event, uint32_t site) {
    for (uint32_t i = self->cursors[event]; has_given(self, event, i); i++) {
        const struct gs_override *given = &gs.channel->given[i];
        if (given->visit && by_site ? given->site == site + event : given->count == self->counts[event] + 1)
            return true;
    }
    return false;
}

/* A stop forces nothing at its point, so another override may. It has fitted only once the thread gets there.
 */
static void take_stop(struct gs_thread *self, const struct gs_override *given) {
    self->stop.argument = given->argument;
    self->stop.visit = by_site ? visits[given - gs.channel->given] : 0;
}

static const struct gs_override *find_by_site(const struct gs_moment *moment) {
    const struct gs_override *found = NULL;
    for (uint32_t i = moment->self->cursors[moment->event]; has_given(moment->self, moment->event, i); i++) {
        const struct gs_override *given = &gs.channel->given[i];
        if (given->site != moment->site && (given->site || !gs.plan.shadow.is_on))
            continue;
        if (given->context && given->context != context_of(moment->self))
            continue;
        visits[i]++;
        if ((given->visit ? given->visit != visits[i] : given->count != moment->count) ||
            !is_possible(moment, given))
            continue;
        if (given->action == GS_STOP)
            take_stop(moment->self, given);
        else
            found = given;
    }
    return found;
}

/* Takes the given overrides of this moment, and returns the one that forces something. An override whose site
 * has changed is still followed: a replay then reports that it diverged, and a search near an old schedule
 * can still use it. */
static const struct gs_override *take_given(const struct gs_moment *moment) {
    const struct gs_override *given, *forcing = NULL;
    if (by_site)
        return find_by_site(moment);
    for (; (given = peek_given(moment->self, moment->event)); moment->self->cursors[moment->event]++) {
        bool possible = is_possible(moment, given);
        if (possible && given->site == moment->site)
            gs.channel->tally.matched += given->action != GS_STOP;
        else
            note_divergence(moment, given);
        if (possible && given->action == GS_STOP)
            take_stop(moment->self, given);
        else if (possible && given->action != GS_CHECK)
            forcing = given;
    }
    return forcing;
}

/* Whether it could matter to another thread, of any process, that this one is held up here. Up to its next
 * call of the system, a process keeps to itself unless it shares memory. */
static bool is_worth_a_choice(const struct gs_moment *moment) {
    return gs_is_watched() || (gs_has_family() && gs_others_may_notice(moment));
}

static struct gs_choice ask_strategy(const struct gs_moment *moment) {
    if (moment->obligatory) {
        gs_demote(moment->self);
        gs_promote(moment->standard);
        return (struct gs_choice){moment->standard, 0};
    }
    struct gs_choice choice;
    if (gs.plan.feeds_back)
        gs_feed_sighting(moment);
    if (strategy->rules->override(moment, &choice))
        return choice;
    return strategy->choose(moment);
}

uint64_t gs_stall_left(void) {
    return gs_sched.computing ? 0 : gs.settings.max_stall - gs_sched.stalled;
}

/* The time that the stall has not taken is left for other stalls. */
static void end_stall(struct gs_thread *thread) {
    if (thread->wait->deadline > gs_clock.now)
        gs_sched.stalled -= thread->wait->deadline - gs_clock.now;
    gs_end_wait(thread, GS_WOKEN);
}

uint64_t gs_decide_stop(struct gs_thread *self) {
    union gs_stop stop = {.argument = self->stop.argument};
    struct gs_moment anchor = {
        .self = self, .event = self->stop.event, .count = self->stop.count, .site = self->stop.site};
    if (!stop.nanoseconds || stop.nanoseconds > gs_stall_left() ||
        !record(&anchor, NULL, GS_STOP, stop.argument))
        return 0;
    gs.channel->made[gs.channel->made_count - 1].visit = self->stop.visit;
    gs.channel->tally.matched++;
    return stop.nanoseconds;
}

struct gs_choice gs_decide(const struct gs_moment *moment) {
    struct gs_choice standard = {moment->standard, 0}, choice = standard;
    if (!gs.running)
        return standard;
    gs_mind_checkpoint(moment->self, moment->event);
    if (moment->event != GS_EV_BLOCK && !gs_runs_apart() &&
        (moment->rival || (gs_has_family() && gs_others_may_notice(moment))))
        gs.channel->tally.choices++;
    if (gs_is_profiled() && moment->event != GS_EV_BLOCK && is_worth_a_choice(moment))
        gs_profile_count(moment);
    if (gs.plan.feeds_back)
        gs_feed_point(moment);

    const struct gs_override *given = given_count ? take_given(moment) : NULL;
    struct gs_thread *stopped;
    if (given && given->action == GS_SWITCH)
        choice.next = gs_thread_by_id(given->argument);
    else if (given)
        choice.stall = given->argument;
    else if (strategy && (moment->rival || is_worth_a_choice(moment)))
        choice = ask_strategy(moment);
    else if (gs_observer && (stopped = gs_observer->choose(moment)))
        choice.next = stopped;

    uint64_t longest_stall = moment->event == GS_EV_BLOCK ? 0 : gs_stall_left();
    if (choice.stall > longest_stall)
        choice.stall = longest_stall;
    if (choice.stall)
        return record(moment, given, GS_STALL, choice.stall) ? choice : standard;
    if (choice.next == moment->standard || !record(moment, given, GS_SWITCH, choice.next->id))
        return standard;
    if (gs_is_stalled(choice.next))
        end_stall(choice.next);
    return choice;
}

uint64_t gs_decide_delay(struct gs_thread *self, enum gs_event event) {
    struct gs_moment moment = {
        .self = self, .event = event, .count = ++self->counts[event], .site = self->site + event};
    moment.spot = moment.place = gs_place_of(moment.site, 0);
    bool was_busy = gs_set_busy(self, true);
    if (gs.plan.calibrate)
        gs_profile_count_loop_event(event);
    if (gs.plan.feeds_back)
        gs_feed_sighting(&moment);
    const struct gs_override *given = given_count ? take_given(&moment) : NULL;
    uint64_t length = given                                ? given->argument
                      : strategy && strategy->rules->delay ? strategy->rules->delay(&moment)
                                                           : 0;
    length = length < gs_stall_left() ? length : gs_stall_left();
    if (gs.channel->released || (length && !record(&moment, given, GS_STALL, length)))
        length = 0;
    gs_set_busy(self, was_busy);
    gs.channel->tally.choices += event == GS_EV_ARRIVAL || self->woke == GS_TIMED_OUT;
    if (!length)
        return 0;
    gs_sched.stalled += length;
    if (gs_clock.now + length > gs_sched.stalled_until)
        gs_sched.stalled_until = gs_clock.now + length;
    gs.channel->tally.schedule = gs_mix(gs.channel->tally.schedule + moment.count, event);
    return gs.plan.timeless_stalls ? 0 : length;
}

void gs_hint_ending(void) {
    if (gs_sched.is_ending || !gs.running)
        return;
    gs_sched.is_ending = true;
    if (gs.plan.calibrate) {
        gs_profile_note_lingering();
        gs_look_for_checkpoints(NULL);
    }
    if (strategy && strategy->rules->ending)
        strategy->rules->ending();
}

void gs_hint_dying(int generation) {
    gs_sched.hint = GS_HINT_DYING;
    gs_sched.dying_generation = generation;
}

bool gs_count_allocation(struct gs_thread *self, enum gs_chance chance) {
    self->counts[GS_EV_ALLOC]++;
    gs_mind_checkpoint(self, GS_EV_ALLOC);
    return (chance == GS_GOOD_CHANCE && gs.plan.calibrate) ||
           (strategy && strategy->rules->may_collect(chance)) ||
           (by_site ? has_given(self, GS_EV_ALLOC, self->cursors[GS_EV_ALLOC])
                    : given_count && peek_given(self, GS_EV_ALLOC));
}

int gs_decide_collection(struct gs_thread *self, size_t size, int young, int dying_generation) {
    uint32_t site = self->site + GS_EV_ALLOC;
    struct gs_moment moment = {.self = self,
                               .event = GS_EV_ALLOC,
                               .count = self->counts[GS_EV_ALLOC],
                               .site = site,
                               .place = gs_place_of(site, size < LARGE_ALLOCATION ? size : LARGE_ALLOCATION),
                               .hint = dying_generation >= 0 ? GS_HINT_DYING : GS_NO_HINT};
    moment.spot = moment.place;
    if (gs.plan.calibrate)
        gs_profile_count(&moment);
    if (gs.plan.feeds_back)
        gs_feed_sighting(&moment);
    const struct gs_override *given = given_count ? take_given(&moment) : NULL;
    int generation = GS_NO_COLLECTION;
    if (given)
        generation = (int)given->argument;
    else if (strategy)
        generation = strategy->rules->collect(&moment, young, dying_generation);
    if (generation == GS_NO_COLLECTION || !record(&moment, given, GS_COLLECT, generation))
        return GS_NO_COLLECTION;
    if (!gs_runs_apart())
        gs.channel->tally.schedule = gs_mix(gs.channel->tally.schedule, moment.place);
    return generation;
}
