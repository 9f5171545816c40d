/* Makes a spinning thread yield at once. The watchdog needs milliseconds to notice one spin, and a native
 * thread pool may spin thousands of times in a run.
 *
 * When a nudge finds a thread in a spin, the loop's backward branch gets a breakpoint for the rest of the
 * run, and for the later runs of the same template. Each hit proves anew that the thread can go nowhere, and
 * only then does it yield. Translated code needs no breakpoint, since it traps after so many backward
 * branches.
 *
 * None of this is part of a schedule. A thread that spins yields at that branch, whether the
 * breakpoint was there before or not, and a thread that does not spin never does. So a replay in a new
 * process, which knows no loop yet, takes the same steps. A loop that cannot be proved is left to
 * sched/nudge.c. */
#include "runtime/observe/spins.h"

#include "protocol/glibc.h"
#include "runtime/intercept/intercept.h"
#include "runtime/observe/observe.h"
#include "runtime/observe/parts.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#define FIRST_REVISION 3 /* Before it, a thread yielded wherever in its loop the nudge found it. */
#define MOST_LOOPS 64    /* One pool has a handful. */
#define SHARED_ADDRESS 0x238000000000ull /* a hint, far from where the program's own mappings go */
#define PAGE 4096
/* A breakpoint is lifted when its hits since the last spin have cost about as much as one nudge. The unit is
 * the time of looking at one instruction. */
#define COST_OF_A_HIT 16
#define COST_OF_A_NUDGE 16384
/* Translated code is looked at after this many backward branches if it has just spun, and then ever later. */
#define FIRST_INTERVAL 64

struct branch {
    _Atomic uintptr_t address; /* It is stored last, so that whoever sees it sees the code too. */
    uint8_t code[GS_CODE_SAMPLE];
    uint32_t cost; /* of its hits since its last spin */
};

struct branches {
    _Atomic uint32_t count;
    struct branch items[MOST_LOOPS];
};

/* Those that have had a breakpoint in this process. Any thread may hit one, so none is ever removed. */
static struct branches planted;
/* Those of all runs of the template, in memory that they share; NULL in a process with no template. */
static struct branches *remembered;

/* The latest, since another library may have come to the same address. */
static struct branch *find(struct branches *table, uintptr_t address) {
    for (uint32_t i = table->count < MOST_LOOPS ? table->count : MOST_LOOPS; i--;)
        if (table->items[i].address == address)
            return &table->items[i];
    return NULL;
}

static bool add(struct branches *table, uintptr_t address, const uint8_t *code) {
    const struct branch *known = find(table, address);
    if (known && memcmp(known->code, code, GS_CODE_SAMPLE) == 0)
        return true;
    uint32_t index = table->count < MOST_LOOPS ? table->count++ : MOST_LOOPS;
    if (index >= MOST_LOOPS)
        return false;
    memcpy(table->items[index].code, code, GS_CODE_SAMPLE);
    table->items[index].address = address;
    return true;
}

const uint8_t *gs_unpatched_code(uintptr_t address) {
    const uint8_t *code = (const uint8_t *)address;
    const struct branch *branch = *code == gs_breakpoint_byte ? find(&planted, address) : NULL;
    return branch ? branch->code : code;
}

/* A JIT may copy or change its code, and libc runs some of its own with all signals blocked. */
static bool may_be_patched(uintptr_t address) {
    struct dl_find_object holder;
    return _dl_find_object((void *)address, &holder) == 0 && !gs_is_libc(holder.dlfo_link_map->l_name);
}

/* A runtime that makes its own system calls, as Go's does, can have taken the signal past our wrappers. */
static bool breakpoints_reach_us(void) {
    struct sigaction action;
    return gs_real_sigaction(GS_BREAKPOINT_SIGNAL, NULL, &action) == 0 &&
           gs_is_our_code((uintptr_t)action.sa_sigaction);
}

static void plant(uintptr_t address, const uint8_t *code) {
    uintptr_t page = address & ~(uintptr_t)(PAGE - 1);
    if (!may_be_patched(address) || !breakpoints_reach_us() ||
        gs_syscall(SYS_mprotect, page, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) != 0 ||
        !add(&planted, address, code))
        return;
    *(volatile uint8_t *)address = gs_breakpoint_byte;
    if (remembered)
        add(remembered, address, code);
}

/* A debugger would stop at each hit. */
static bool is_enabled(void) {
    return gs.running && gs.settings.revision >= FIRST_REVISION && !gs.settings.debugger &&
           !gs_machine_start();
}

static bool read_code(uint8_t *code, uintptr_t address) {
    if (!gs_copy_safely(code, (const void *)address, GS_CODE_SAMPLE))
        return false;
    for (size_t i = 0; i < GS_CODE_SAMPLE; i++)
        code[i] = *gs_unpatched_code(address + i);
    return true;
}

static void plant_on(uintptr_t branch) {
    uint8_t code[GS_CODE_SAMPLE];
    if (*(const uint8_t *)branch != gs_breakpoint_byte && read_code(code, branch))
        plant(branch, code);
}

void gs_spins_prepare_forks(void) {
    long memory = gs_syscall(SYS_mmap, SHARED_ADDRESS, sizeof *remembered, PROT_READ | PROT_WRITE,
                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    remembered = memory < 0 ? NULL : (struct branches *)memory;
}

const void *gs_spins_shared_memory(void) {
    return remembered;
}

/* A library that an earlier run loaded for itself is not there now, or another is in its place. */
void gs_spins_begin_run(void) {
    if (!remembered || !remembered->count || !is_enabled())
        return;
    for (const struct branch *branch = remembered->items; branch < remembered->items + MOST_LOOPS; branch++) {
        uint8_t code[GS_CODE_SAMPLE];
        if (branch->address && may_be_patched(branch->address) && read_code(code, branch->address) &&
            memcmp(code, branch->code, sizeof code) == 0)
            plant(branch->address, code);
    }
}

void gs_spins_inspect(const ucontext_t *context) {
    uintptr_t position = gs_machine_position(context);
    if (gs_cache_contains(position) || !is_enabled())
        return;
    uintptr_t branch = gs_machine_examine_loop(context, position).branch;
    if (branch)
        plant_on(branch);
}

/* A stop may be due in a later round. In the program's own code its breakpoint spoils the proof, and in
 * translated code we do the same for it. */
static struct gs_loop examine(const struct gs_thread *self, const ucontext_t *context, bool translated) {
    if (!gs_contended() || (translated && self->stop.argument) || !is_enabled())
        return (struct gs_loop){0};
    return gs_machine_examine_loop(context, gs_machine_position(context));
}

/* The calling thread has trapped at `position` of the program's own code. It yields for as long as it is at
 * the start of a spin. Returns what its loop was found to be at first. */
static struct gs_loop attend(ucontext_t *context, uintptr_t position, bool translated) {
    struct gs_thread *self = gs_self;
    if (!*gs.not_forked || !self || self->busy || self->nudged || self->state != GS_RUNNING)
        return (struct gs_loop){0};
    self->nudged = context;
    gs_machine_move_to(context, position);
    struct gs_loop loop = examine(self, context, translated);
    if (loop.branch && !translated)
        plant_on(loop.branch);
    /* The thread may wait here for a signal, which the mask of the program's own handler must not hold up. */
    if (loop.is_at_start)
        gs_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &context->uc_sigmask, NULL, sizeof(uint64_t));
    if (loop.is_at_start && gs_yield_in_spin(self, false))
        while (examine(self, context, translated).is_at_start && gs_yield_in_spin(self, true))
            continue;
    self->nudged = NULL;
    return loop;
}

static void on_breakpoint(struct branch *branch, ucontext_t *context) {
    struct gs_loop loop = attend(context, branch->address, false);
    branch->cost = loop.branch ? 0 : branch->cost + COST_OF_A_HIT + loop.effort;
    gs_machine_take_branch(context, branch->address);
    if (branch->cost > COST_OF_A_NUDGE) {
        *(volatile uint8_t *)branch->address = *branch->code;
        branch->cost = 0;
    }
}

/* Returns how many backward branches may go by before the next look. */
static uint16_t on_count_trap(uintptr_t branch, ucontext_t *context) {
    static uint16_t interval = FIRST_INTERVAL;
    struct gs_loop loop = attend(context, branch, true);
    interval = loop.branch ? FIRST_INTERVAL : interval > UINT16_MAX / 2 ? UINT16_MAX : 2 * interval;
    return loop.branch && !loop.is_at_start ? 1 : interval;
}

bool gs_spins_on_fault(int signal, const siginfo_t *info, ucontext_t *context) {
    if (signal != GS_BREAKPOINT_SIGNAL || info->si_code <= 0)
        return false;
    int saved_errno = errno;
    uintptr_t position = gs_machine_position(context), address, continuation;
    uint16_t *count;
    struct branch *branch = find(&planted, position);
    if (branch) {
        on_breakpoint(branch, context);
    } else if (gs_cache_contains(position) &&
               gs_machine_read_count_trap(position, &address, &count, &continuation)) {
        *count = on_count_trap(address, context);
        gs_machine_move_to(context, continuation);
    } else {
        return false;
    }
    errno = saved_errno;
    return true;
}
