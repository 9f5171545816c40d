/* Where a run may leave the default policy. The scheduler and the collector ask here, and do not know
 * whether the answer comes from a strategy or from a list. Each departure is recorded as an override. */
#ifndef GS_SCHED_DECIDE_H
#define GS_SCHED_DECIDE_H

#include "runtime/sched/sched.h"

struct gs_moment {
    struct gs_thread *self;
    enum gs_event event;
    uint64_t count;
    uint32_t site, place;
    uint32_t spot; /* the place, and at the entry of a function also where that was called */
    const void *object, *caller;
    enum gs_hint hint;
    struct gs_thread *standard; /* the thread that the default policy runs next */
    struct gs_thread *rival;    /* the oldest other thread that can run, if any */
    bool obligatory;            /* `standard` must run for the sake of fairness, whatever the strategy */
};

struct gs_choice {
    struct gs_thread *next;
    uint64_t stall; /* not 0: the running thread sleeps this long instead */
};

#define GS_NO_COLLECTION (-1)

void gs_decide_begin_run(void);
void gs_decide_after_fork(void);
/* The rest of the run follows the default policy. */
void gs_decide_nothing_more(void);
void gs_decide_new_thread(struct gs_thread *thread);
struct gs_choice gs_decide(const struct gs_moment *moment);
/* The time that the run still has for stalls. */
uint64_t gs_stall_left(void);
/* Whether a given override could belong to the thread's next point, if that were of this kind and site. */
bool gs_may_be_given(const struct gs_thread *self, enum gs_event event, uint32_t site);
/* The thread has come to the stop that it has in view. Records that, and returns how long it stalls, or 0. */
uint64_t gs_decide_stop(struct gs_thread *self);

/* Counts a GS_EV_WAKE or a GS_EV_ARRIVAL. Returns how late it is to be, or 0, and takes that from the run's
 * time for stalls. */
uint64_t gs_decide_delay(struct gs_thread *self, enum gs_event event);

/* Counts an allocation, and returns whether gs_decide_collection() should be asked about it. */
bool gs_count_allocation(struct gs_thread *self, enum gs_chance chance);
/* The generation to collect now. `young` is the collector's own count of young containers;
 * `dying_generation` holds a tracked object with reference count 0, or is GS_NO_COLLECTION. */
int gs_decide_collection(struct gs_thread *self, size_t size, int young, int dying_generation);
/* Tells a strategy in which generation the object of a GS_HINT_DYING lives. */
void gs_hint_dying(int generation);
/* Tells a strategy that the program's main code has ended. Only the first call counts. */
void gs_hint_ending(void);

void gs_trace_moment(const struct gs_moment *moment, uint32_t what, const void *object, uint64_t other);

/* checkpoints.c */
/* Run 1 calls it at each event that its profile counts, and with NULL at the end of the main code. */
void gs_look_for_checkpoints(const struct gs_moment *moment);
void gs_pass_checkpoint(struct gs_thread *self);

/* Call it once the thread has counted an event of that kind. */
static inline void gs_mind_checkpoint(struct gs_thread *self, enum gs_event event) {
    const struct gs_checkpoint *checkpoint = &gs.plan.checkpoint;
    if (__builtin_expect(checkpoint->count == self->counts[event], 0) && checkpoint->event == event &&
        checkpoint->thread == self->id)
        gs_pass_checkpoint(self);
}

/* feedback.c: what a run tells a fuzzer. Call these only if the plan says `feeds_back`. */
enum gs_feature { GS_REACHED, GS_HANDED_OFF, GS_COLLECTED, GS_ORDERED, GS_BRANCHED };
void gs_feed_count(enum gs_feature feature, uint32_t where);
/* At each point. */
void gs_feed_point(const struct gs_moment *moment);
/* At each moment at which a rule could act. */
void gs_feed_sighting(const struct gs_moment *moment);
/* An override has taken effect, at the moment of the last sighting. */
void gs_feed_override(const struct gs_moment *moment, enum gs_action action, uint64_t argument);

/* Whether the profile has the spot. If so, it gives how often run 1 came there. */
uint32_t gs_profile_visits(uint32_t spot);

/* Whether another process could notice what the thread does at this point, with no shared memory. The
 * interpreter's own locks are left out. They are many, and private. */
static inline bool gs_others_may_notice(const struct gs_moment *moment) {
    enum gs_event event = moment->event;
    return event == GS_EV_IO || event == GS_EV_SPAWN || event == GS_EV_JOIN || event == GS_EV_NOTIFY ||
           event == GS_EV_EXIT || event == GS_EV_SLEEP || moment->hint == GS_HINT_SHARED;
}

/* `detail` is the native caller's address, or an allocation's size. Only its offset within a page counts,
 * since ASLR leaves that alone. */
static inline uint32_t gs_place_of(uint32_t site, uintptr_t detail) {
    return (site * 2654435761u + (uint32_t)(detail & 0xfff) * 40503u) | 1u << 31;
}

#endif
