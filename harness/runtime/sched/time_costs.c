/* A step costs less virtual time than any real step takes, so that we never make a timeout expire. But if one
 * thread sleeps for a second while others work until it wakes, that second could then take an hour.
 *
 * So while another thread waits, run 1 keeps virtual time from falling behind the processor time. If run 1
 * had to move the clock for that, it reports what a typical step took. The supervisor makes that the cost of
 * such a step in every run, so that runs are repeatable again. A child that takes no turns with the others
 * reports nothing, and only keeps its clock up with its processor time.
 *
 * Only a loop can wait for the clock. So work in code that the run has not been in before, such as an import,
 * does not count, and neither does the interpreter's exit. */
#include "runtime/sched/sched.h"

#define SAMPLE_STEPS 16                   /* steps from one reading of the processor clock to the next */
#define QUICK_SAMPLE_STEPS 256            /* the same while steps are quicker than a reading of that clock */
#define LAG_ALLOWED (50 * GS_MILLISECOND) /* how far virtual time may fall behind the processor time */
#define MAGNITUDES 64                     /* samples are counted by the power of two of their nanoseconds */
#define FIRST_SLOW_MAGNITUDE 10           /* under a microsecond, the usual cost is near enough */
#define USUAL_COST 80 /* nanoseconds; gs_charge_for() halves this to the cost of a usual step */
#define USUAL_READING_COST GS_MICROSECOND /* so that even gettimeofday() never reads the same twice */
#define READINGS_OF_A_LOOP 16 /* a thread that reads the clock so often without blocking is in a loop */
/* The first readings are all sampled, because a slow loop makes few of them and must not wait long for a
 * sample. */
#define READINGS_ALL_SAMPLED 1024
/* As LAG_ALLOWED, for readings. It is long, so that short runs keep a cost that is the same on all
 * machines. */
#define READING_LAG_ALLOWED (400 * GS_MILLISECOND)

static uint64_t last_step, last_used, last_now, stride = SAMPLE_STEPS, counted;
static int64_t lag;
static uint64_t samples, samples_by_magnitude[MAGNITUDES];

/* Whether the run has come to no new spot since the last call with `known`. */
static bool may_be_a_loop(uint64_t *known) {
    bool is_steady = *known == gs_spots_seen;
    *known = gs_spots_seen;
    return is_steady && gs.phase < GS_PHASE_FINALIZE;
}

/* The median cost of a step, so that one long step does not move it. It is rounded down to a power of two, so
 * that machines tend to agree. */
static uint64_t typical_cost(void) {
    uint64_t seen = 0;
    unsigned magnitude = 0;
    while (2 * (seen += samples_by_magnitude[magnitude]) < samples)
        magnitude++;
    return magnitude < FIRST_SLOW_MAGNITUDE ? USUAL_COST : 1ull << magnitude;
}

static bool a_sleep_ends_next(void) {
    const struct gs_thread *first = TAILQ_FIRST(&gs_sched.timers);
    struct gs_outlook others =
        gs_has_family() ? gs_family_outlook() : (struct gs_outlook){.deadline = GS_FOREVER};
    if (others.deadline < gs_sched.next_deadline)
        return others.first == GS_WAIT_SLEEP;
    return first && first->wait->kind == GS_WAIT_SLEEP;
}

/* The scheduler slows a program down, and that must not make a timeout expire, so only half of the time is
 * charged. If the next deadline is a sleep's, all of it is: a program cannot count on any amount of work
 * being done during a sleep. */
uint64_t gs_charge_for(uint64_t real_time) {
    return a_sleep_ends_next() ? real_time : real_time / 2;
}

__attribute__((noinline)) static void take_sample(void) {
    static uint64_t known_spots;
    struct timespec time;
    gs_syscall(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &time);
    uint64_t used = time.tv_sec * GS_SECOND + time.tv_nsec;
    if (may_be_a_loop(&known_spots) && gs_sched.steps == last_step + stride && last_used &&
        used >= last_used) {
        unsigned magnitude = 63 - __builtin_clzll((used - last_used) / stride | 1);
        samples += stride;
        samples_by_magnitude[magnitude] += stride;
        lag += (int64_t)gs_charge_for(used - last_used) - (int64_t)(gs_clock.now - last_now);
        lag = lag > 0 ? lag : 0;
        stride = magnitude < FIRST_SLOW_MAGNITUDE - 1 ? QUICK_SAMPLE_STEPS : SAMPLE_STEPS;
    }
    if (lag > (int64_t)LAG_ALLOWED) {
        /* If steps are quick and no sleep is due, leave the clock alone. The reported cost would be the usual
         * one, and the supervisor would repeat run 1 for nothing. */
        if (gs_runs_apart() || typical_cost() != USUAL_COST || a_sleep_ends_next()) {
            gs_clock_advance(lag - LAG_ALLOWED);
            if (gs_is_profiled())
                gs.channel->profile.step_cost = typical_cost();
        }
        lag = LAG_ALLOWED;
    }
    last_step = gs_sched.steps;
    last_used = used;
    last_now = gs_clock.now;
}

void gs_measure_step(void) {
    if (++counted < stride)
        return;
    counted = 0;
    take_sample();
}

/* A loop that works until the clock reaches some time can also take far too long, even with one thread. Only
 * readings in such a loop get a measured cost, which is half of the processor time from one reading to the
 * next. */
static uint64_t measure_reading(void) {
    static uint64_t readings, behind, used_before, now_before, known_spots;
    if (++readings > READINGS_ALL_SAMPLED && readings % SAMPLE_STEPS)
        return 0;
    struct timespec time;
    gs_syscall(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &time);
    uint64_t used = time.tv_sec * GS_SECOND + time.tv_nsec;
    uint64_t due =
        may_be_a_loop(&known_spots) && used_before && used > used_before ? (used - used_before) / 2 : 0;
    uint64_t missing = due > gs_clock.now - now_before ? due - (gs_clock.now - now_before) : 0;
    uint64_t cost = behind > READING_LAG_ALLOWED ? missing : 0;
    behind += missing;
    used_before = used;
    now_before = gs_clock.now + cost;
    if (cost && gs_is_profiled())
        gs.channel->profile.reading_cost = 1ull << (63 - __builtin_clzll(behind / readings | 1));
    return cost;
}

uint64_t gs_cost_of_reading(void) {
    if (gs.channel->released) {
        bool was_busy = gs_set_busy(gs_self, true);
        gs_run_freely();
        gs_set_busy(gs_self, was_busy);
    }
    if (!gs.running || gs.settings.real_time || ++gs_self->readings_in_a_row < READINGS_OF_A_LOOP)
        return USUAL_READING_COST;
    if (gs_runs_apart() || (gs_is_profiled() && !gs.settings.reading_cost))
        return USUAL_READING_COST + measure_reading();
    return USUAL_READING_COST + gs.settings.reading_cost;
}
