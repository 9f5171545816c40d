/* The GIL is a flag under a mutex, so the wrappers of that one mutex see each take and release.
 *
 * A thread that wants the GIL waits at the scheduler's gate until it is free, and so never reaches
 * CPython's own timed wait. To preempt Python code we set the request that such a wait would have set. The
 * interpreter then drops the GIL and takes it again at its next check, which is a "tick"; we set the request
 * again each time, for as long as another thread could run. Only real interleavings can come of that.
 *
 * Once finalization starts we stand back: what CPython does to a waiting daemon thread is under test. */
#include "runtime/cpython/api.h"
#include "runtime/intercept/intercept.h"
#include "runtime/sched/decide.h"

#define DROP_REQUEST_BIT 1   /* _PY_GIL_DROP_REQUEST_BIT */
#define CALIBRATION_DEPTH 16 /* native frames; the evaluation loop is only a few above our wrapper */

static const volatile int *locked;
static bool armed, arm_at_allocation, standing_back;

/* A tick and a real release of the GIL reach our wrapper through the same function, and differ only in a
 * return address further up the stack. We provoke one tick at start-up, and keep its return addresses in
 * `chain`, each with its distance from the wrapper's frame. */
static struct {
    struct gs_native_frame drop[CALIBRATION_DEPTH];
    size_t drop_depth;
    const uintptr_t *drop_frame;
    bool wanted;
    size_t length;
    struct {
        ptrdiff_t offset;
        uintptr_t pc;
    } chain[CALIBRATION_DEPTH];
} tick;

char *gs_gil_state(void) {
    return py.version >= GS_PYTHON(12) ? GS_FIELD(py.interpreter, gil, char *) : py.runtime + py.layout->gil;
}

const void *gs_gil_extent(size_t *size) {
    *size = py.attached ? py.layout->gil_switch_mutex + sizeof(pthread_mutex_t) : 0;
    return py.attached ? gs_gil_state() : NULL;
}

static void set_request(bool is_set) {
    if (py.version >= GS_PYTHON(13)) {
        uintptr_t *breaker =
            &GS_FIELD(GS_FIELD(gs_gil_state(), gil_last_holder, void *), state_breaker, uintptr_t);
        if (is_set)
            __atomic_fetch_or(breaker, DROP_REQUEST_BIT, __ATOMIC_RELAXED);
        else
            __atomic_fetch_and(breaker, ~(uintptr_t)DROP_REQUEST_BIT, __ATOMIC_RELAXED);
    } else {
        GS_FIELD(gs_state_owner(), drop_request, volatile int) = is_set;
        GS_FIELD(gs_state_owner(), breaker, volatile int) |= is_set;
    }
}

static void arm(void) {
    if (armed || arm_at_allocation || !gs_sched.gate_holder)
        return;
    armed = true;
    set_request(true);
}

void gs_gil_allow_ticks(bool allowed) {
    if (armed)
        set_request(allowed);
}

/* Ticks would halve the speed of a process that no other can watch. It has one only after so many
 * allocations, so that it cannot keep the turn for ever. Their cost in virtual time is less than any real
 * one. */
#define ALLOCATIONS_FOR_A_TICK 4096
#define ALLOCATION_COST 10

static void tick_now_and_then(void) {
    const struct gs_thread *self = gs_self;
    if (armed || !self || self != gs_sched.gate_holder || self->state != GS_RUNNING ||
        ++gs_member.allocations % ALLOCATIONS_FOR_A_TICK)
        return;
    gs_clock_advance((uint64_t)ALLOCATIONS_FOR_A_TICK * ALLOCATION_COST);
    arm();
}

void gs_gil_skip_tick(void) {
    if (gs_self && gs_python_of(gs_self)->holds_gil)
        gs_python_of(gs_self)->skips_tick = armed;
}

void gs_gil_on_allocation(void) {
    if (gs_has_family())
        tick_now_and_then();
    if (arm_at_allocation) {
        arm_at_allocation = false;
        arm();
    }
}

static bool arm_for_watchdog(void) {
    if (!arm_at_allocation)
        return false;
    gs_sched.repeats = UINT16_MAX;
    gs_gil_on_allocation();
    return true;
}

/* With a trace function, 3.11 goes back to the same check after a tick, and would never get past it. */
static bool would_livelock(const struct gs_thread *self) {
    const void *state = gs_python_of(self)->state;
    return py.version >> 16 == GS_PYTHON(11) >> 16 && gs_python_of(self)->repeated_tick && state &&
           (GS_FIELD(state, state_trace, void *) || GS_FIELD(state, state_profile, void *));
}

/* Called at the drop and then at the take of the tick that we provoke. The function that handles a tick calls
 * both, so its frame is the outermost in which the two stacks have different return addresses. */
static void calibrate(bool dropping, const uintptr_t *wrapper_frame) {
    if (dropping) {
        tick.drop_depth = gs_unwind(tick.drop, CALIBRATION_DEPTH);
        tick.drop_frame = wrapper_frame;
        return;
    }
    struct gs_native_frame take[CALIBRATION_DEPTH];
    size_t take_depth = gs_unwind(take, CALIBRATION_DEPTH), outermost = 0;
    for (size_t i = 0; i < tick.drop_depth; i++)
        for (size_t j = 0; j < take_depth; j++)
            if (tick.drop[i].stack_pointer == take[j].stack_pointer && tick.drop[i].pc != take[j].pc)
                outermost = i;
    for (size_t i = 0; i <= outermost; i++)
        if (tick.drop[i].slot > tick.drop_frame) {
            tick.chain[tick.length].offset = tick.drop[i].slot - tick.drop_frame;
            tick.chain[tick.length++].pc = tick.drop[i].pc;
        }
    tick.wanted = false;
}

static bool is_tick(const uintptr_t *wrapper_frame) {
    for (size_t i = 0; i < tick.length; i++)
        if (gs_plain_address(wrapper_frame[tick.chain[i].offset]) != tick.chain[i].pc)
            return false;
    return tick.length > 0;
}

static void before_drop(struct gs_thread *self, const uintptr_t *wrapper_frame) {
    uint32_t previous_site = self->site;
    gs_python_locate(self);
    gs_python_of(self)->in_tick =
        !standing_back && (gs_python_of(self)->at_bytecode || is_tick(wrapper_frame));
    gs_python_of(self)->repeated_tick = gs_python_of(self)->in_tick && self->site == previous_site;
    if (gs_python_of(self)->collecting) {
        gs_sched.hint = GS_HINT_COLLECTING;
    } else if (!gs_python_of(self)->in_tick && gs.running && !standing_back) {
        int generation = gs_python_hooks.look_for_dying(self, true);
        if (generation != GS_NO_COLLECTION)
            gs_hint_dying(generation);
    }
}

static void before_take(struct gs_thread *self, const void *caller) {
    if (!gs_python_of(self)->in_tick) {
        self->gated = true;
        gs_point(self, GS_EV_GIL_TAKE, NULL, caller);
    }
    gs_python_of(self)->in_tick = self->gated = false;
    if (!standing_back)
        gs_intercept_hooks.will_lock(self, &gs_gil, GS_WAIT_GIL);
}

/* The holder that a trace last named. It is not named again when it takes the GIL back after a tick. */
static uint32_t traced_holder;

static void set_released(struct gs_thread *self) {
    GS_TELL_OBSERVER(mark, GS_ACCESS_UNLOCK, GS_THE_GIL, 0);
    traced_holder = gs_python_of(self)->in_tick ? traced_holder : 0;
    gs_python_of(self)->holds_gil = armed = arm_at_allocation = false;
    gs_gil.holder = gs_sched.gate_holder = NULL;
}

int gs_gil_mutex_lock(const void *caller, const uintptr_t *wrapper_frame) {
    struct gs_thread *self = gs_known();
    if (!self)
        return GS_REAL(pthread_mutex_lock)(gs_gil.mutex);
    bool controlled = gs_controlled() != NULL;
    if (gs_python_of(self)->holds_gil && *locked != 1)
        set_released(self); /* a fork has made the GIL anew */
    gs_python_of(self)->taking_gil = !gs_python_of(self)->holds_gil;
    if (!controlled)
        return GS_REAL(pthread_mutex_lock)(gs_gil.mutex);
    if (tick.wanted)
        calibrate(gs_python_of(self)->holds_gil, wrapper_frame);
    if (gs_python_of(self)->holds_gil)
        before_drop(self, wrapper_frame);
    else
        before_take(self, caller);
    GS_TELL_OBSERVER(mark, GS_ACCESS_EXCLUSIVE, NULL, true);
    return GS_REAL(pthread_mutex_trylock)(gs_gil.mutex) ? gs_mutex_acquire(self, gs_gil.mutex, GS_FOREVER)
                                                        : 0;
}

static void set_taken(struct gs_thread *self) {
    GS_TELL_OBSERVER(mark, GS_ACCESS_LOCK, GS_THE_GIL, 0);
    gs_python_of(self)->holds_gil = true;
    armed = false; /* Taking the GIL clears a request that was made while the thread kept the gate. */
    gs_gil.holder = self;
    if (!gs_takes_turns() || standing_back)
        return;
    gs_sched.gate_holder = self;
    arm_at_allocation = would_livelock(self);
    if (gs_is_watched())
        arm();
    if (gs.settings.trace && traced_holder != self->id)
        gs_trace(self, GS_MARK_GIL_HELD, NULL, 0);
    traced_holder = self->id;
}

int gs_gil_mutex_unlock(void) {
    struct gs_thread *self = gs_known();
    bool released = self && gs_python_of(self)->holds_gil && *locked != 1;
    if (released)
        set_released(self);
    else if (self && gs_python_of(self)->taking_gil && *locked == 1 && !gs_gil.holder)
        set_taken(self);
    GS_TELL_OBSERVER(mark, GS_ACCESS_EXCLUSIVE, NULL, false);
    int result = GS_REAL(pthread_mutex_unlock)(gs_gil.mutex);
    bool skips = released && gs_python_of(self)->skips_tick && gs_python_of(self)->in_tick;
    if (released)
        gs_python_of(self)->skips_tick = false;
    if (released && gs_takes_turns() && !skips) {
        self->gated = gs_python_of(self)->in_tick;
        /* With the gate kept, only threads that do not need the GIL can run at this point. */
        if (gs_switch_interval_protects(self))
            gs_sched.gate_holder = self;
        enum gs_event event = gs_python_of(self)->in_tick ? GS_EV_TICK : GS_EV_GIL_RELEASE;
        gs_point(self, gs_python_of(self)->at_bytecode ? GS_EV_BYTECODE : event, NULL, NULL);
    }
    return result;
}

void gs_gil_attach(struct gs_thread *self) {
    char *gil = gs_gil_state();
    locked = &GS_FIELD(gil, gil_locked, int);
    standing_back = false;
    gs_gil = (struct gs_gil){.mutex = &GS_FIELD(gil, gil_mutex, pthread_mutex_t),
                             .switch_mutex = &GS_FIELD(gil, gil_switch_mutex, pthread_mutex_t),
                             .condition = &GS_FIELD(gil, gil_cond, pthread_cond_t),
                             .switch_condition = &GS_FIELD(gil, gil_switch_cond, pthread_cond_t)};
    gs_sched.gate_contended = arm;
    gs_sched.gate_stuck = arm_for_watchdog;
    if (*locked != 1)
        return; /* free-threaded, until an extension asks for the GIL */
    set_taken(self);
    if (!gs_takes_turns() || tick.length)
        return;
    tick.wanted = true;
    arm();
    py.Py_DecRef(gs_execute("for _ in (1, 2, 3): pass"));
    tick.wanted = false;
}

void gs_gil_begin_run(void) {
    if (gs_mode->gate_interval() && !gs_switch_interval_is_long())
        GS_FIELD(gs_gil_state(), gil_interval, long) = gs_mode->gate_interval();
}

void gs_gil_stand_back(void) {
    standing_back = true;
    gs_sched.gate_holder = NULL;
    gs_sched.epoch++;
}
