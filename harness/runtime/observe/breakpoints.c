/* Stops a thread at an instruction.
 *
 * The breakpoint is in the code only while the thread that wants it runs: it is planted when that thread
 * comes out of the scheduler, and lifted when it goes in. So other threads never meet it, and nothing of it
 * is left at a fork. The signal is unblocked for just as long. A hit that is not the wanted one goes on
 * through a copy of the instruction. A run that logs accesses plants nothing, since its translations have
 * traps of their own.
 *
 * To split `add [memory], 1`, we read the memory, stop, write the old value back, and let the instruction
 * run. No other thread runs between the last two, so that is a load, a preemption and a store, as on any
 * machine. */
#include "runtime/observe/parts.h"

#include <errno.h>
#include <sys/mman.h>

#define PAGE 4096
#define COPIES_ADDRESS 0x230000000000ull /* a hint, far from where the program's own mappings go */
#define SIGNAL_BIT (1ull << (GS_BREAKPOINT_SIGNAL - 1))

static struct breakpoint {
    enum { UNLOCATED, READY, UNUSABLE } state;
    uint8_t original;
    struct gs_step step;
} breakpoints[GS_MAX_INSTRUCTIONS];
static uint8_t *copies;

static GS_THREAD_LOCAL struct {
    struct breakpoint *planted;
    uint32_t hits; /* since its last point */
    bool had_signal_blocked;
    const void *memory; /* that the instruction touched at the wanted hit */
} own;

static bool give_up(const char *why) {
    gs_note(GS_NOTE_UNSEARCHED, "Races inside native code were not searched %s.", why);
    return false;
}

static bool prepare(struct breakpoint *breakpoint, uintptr_t address) {
    unsigned index = breakpoint - breakpoints;
    const char *obstacle = gs_machine_start();
    if (obstacle)
        return give_up(obstacle);
    int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    long room = copies ? (long)copies
                       : gs_syscall(SYS_mmap, COPIES_ADDRESS, GS_MAX_INSTRUCTIONS * GS_STEP_ROOM, all,
                                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room < 0 || gs_syscall(SYS_mprotect, address & ~(uintptr_t)(PAGE - 1), PAGE, all) != 0)
        return give_up("because the system does not let code be changed");
    copies = (uint8_t *)room;
    breakpoint->original = *(const uint8_t *)address;
    return gs_machine_prepare_step(&breakpoint->step, address, index, copies + index * GS_STEP_ROOM);
}

static void locate(unsigned index) {
    struct breakpoint *breakpoint = &breakpoints[index];
    if (breakpoint->state != UNLOCATED || !gs.plan.instructions[index].offset)
        return;
    uintptr_t address = gs_locate_instruction(index);
    if (address)
        breakpoint->state = prepare(breakpoint, address) ? READY : UNUSABLE;
}

int gs_breakpoint_at(uintptr_t address) {
    int library = gs.plan.instructions[0].offset ? gs_library_at(address) : GS_NO_LIBRARY;
    for (unsigned i = 0; i < GS_MAX_INSTRUCTIONS && library != GS_NO_LIBRARY; i++) {
        if (address - gs.channel->accesses.libraries[library].bias != gs.plan.instructions[i].offset)
            continue;
        locate(i);
        if (breakpoints[i].state == READY && breakpoints[i].step.address == address)
            return (int)i;
    }
    return -1;
}

void gs_breakpoints_after_unload(void) {
    for (unsigned i = 0; i < GS_MAX_INSTRUCTIONS; i++)
        breakpoints[i].state = UNLOCATED;
}

static void change_mask(int how, uint64_t *old) {
    uint64_t set = SIGNAL_BIT;
    gs_syscall(SYS_rt_sigprocmask, how, &set, old, sizeof set);
}

/* In a handler, the mask that counts is the one that its return restores. */
static void lift(ucontext_t *context) {
    if (!own.planted)
        return;
    if (!gs.plan.observe)
        *(volatile uint8_t *)own.planted->step.address = own.planted->original;
    own.planted = NULL;
    if (own.had_signal_blocked && context)
        sigaddset(&context->uc_sigmask, GS_BREAKPOINT_SIGNAL);
    else if (own.had_signal_blocked)
        change_mask(SIG_BLOCK, NULL);
}

void gs_breakpoints_pause(void) {
    lift(NULL);
}

void gs_breakpoints_pass_point(void) {
    own.hits = 0;
}

/* The loader has a lock that we cannot see threads wait for, and a loose thread could meet the breakpoint. */
void gs_breakpoints_resume(struct gs_thread *self) {
    union gs_stop stop = {.argument = self->stop.argument};
    if (!stop.hit || own.planted || gs_is_in_loader(self) || gs_sched.loose)
        return;
    /* All are located at once: a thread that we have stopped may hold the lock on the list of libraries. */
    for (unsigned i = 0; i < GS_MAX_INSTRUCTIONS && breakpoints[stop.instruction].state == UNLOCATED; i++)
        locate((stop.instruction + 1 + i) % GS_MAX_INSTRUCTIONS);
    struct breakpoint *breakpoint = &breakpoints[stop.instruction];
    uint8_t flags = breakpoint->step.flags;
    if (breakpoint->state != READY || (stop.when == GS_STOP_SPLIT && !(flags & GS_SPLITS)) ||
        (stop.when == GS_STOP_AFTER && (flags & GS_BRANCHES)))
        return;
    uint64_t mask;
    change_mask(SIG_UNBLOCK, &mask);
    own.had_signal_blocked = mask & SIGNAL_BIT;
    own.planted = breakpoint;
    if (!gs.plan.observe)
        *(volatile uint8_t *)breakpoint->step.address = gs_breakpoint_byte;
}

/* Whoever unwinds the stopped thread finds it at `position`, in the program's own code. */
static void stop_thread(struct gs_thread *self, const struct gs_step *step, ucontext_t *context,
                        uintptr_t position) {
    union gs_stop stop = {.argument = self->stop.argument};
    uint64_t loaded;
    lift(context);
    if (gs.plan.idle_stops) {
        self->stop.argument = 0;
        return;
    }
    bool splits = stop.when == GS_STOP_SPLIT && gs_copy_safely(&loaded, own.memory, step->size);
    const ucontext_t *outer = self->nudged;
    void *memory = (void *)own.memory;
    gs_machine_move_to(context, position);
    if (stop.nanoseconds == GS_INSPECTION && !gs.plan.hunt.stop.hit)
        gs_sched_hooks.inspect(context, memory);
    gs_profile_mark(GS_ACCESS_STOP, step->address, stop.when);
    gs_hunt_stopping(self, memory);
    self->nudged = context;
    gs_stop_here(self);
    self->nudged = outer;
    if (splits)
        gs_copy_safely(memory, &loaded, step->size);
}

/* Returns where the thread goes on. */
static uintptr_t on_hit(struct breakpoint *breakpoint, const struct gs_trap *trap, ucontext_t *context) {
    struct gs_thread *self = gs_self;
    const struct gs_step *step = &breakpoint->step;
    bool translated = gs_cache_contains(trap->continuation);
    if (!self || own.planted != breakpoint || self->busy || self->state != GS_RUNNING ||
        gs_is_in_loader(self))
        return trap->continuation;
    union gs_stop stop = {.argument = self->stop.argument};
    own.hits += !trap->after;
    if (own.hits != stop.hit)
        return trap->continuation;
    if (trap->after) {
        stop_thread(self, step, context, step->next_address);
        return trap->continuation;
    }
    own.memory = gs_machine_memory_of(step, context);
    if (stop.when == GS_STOP_AFTER)
        return translated ? trap->continuation : (uintptr_t)step->trap_after;
    stop_thread(self, step, context, step->address);
    return translated ? trap->continuation : step->address;
}

static struct breakpoint *owner_of_copy(uintptr_t position) {
    for (struct breakpoint *each = breakpoints; each < breakpoints + GS_MAX_INSTRUCTIONS; each++)
        if (each->state == READY && position >= (uintptr_t)each->step.go_on &&
            position < (uintptr_t)each->step.end)
            return each;
    return NULL;
}

static bool identify(uintptr_t position, struct gs_trap *trap) {
    if (owner_of_copy(position) || gs_cache_contains(position))
        return gs_machine_read_trap(position, trap) && trap->breakpoint < GS_MAX_INSTRUCTIONS;
    for (unsigned i = 0; i < GS_MAX_INSTRUCTIONS; i++)
        if (breakpoints[i].state == READY && breakpoints[i].step.address == position) {
            *trap = (struct gs_trap){.breakpoint = i, .continuation = (uintptr_t)breakpoints[i].step.go_on};
            return true;
        }
    return false;
}

bool gs_breakpoints_on_fault(int signal, const siginfo_t *info, ucontext_t *context) {
    uintptr_t position = gs_machine_position(context);
    struct gs_trap trap;
    if (info->si_code <= 0)
        return false;
    if (signal == GS_BREAKPOINT_SIGNAL && identify(position, &trap)) {
        int saved_errno = errno;
        gs_machine_move_to(context, on_hit(&breakpoints[trap.breakpoint], &trap, context));
        errno = saved_errno;
        return true;
    }
    /* The instruction itself is at fault. It does that again where it belongs, and is then the program's. */
    struct breakpoint *copied = owner_of_copy(position);
    if (copied) {
        lift(context);
        gs_machine_undo_step(&copied->step, context);
        copied->state = UNUSABLE;
    }
    return copied != NULL;
}
