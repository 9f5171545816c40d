#include "search/native_share.h"
#include "unit.h"

TEST(the_first_run_forces_nothing_and_goes_through_exit) {
    struct schedule first = plan_run(&(struct search){.seed = 7}, 1);
    assert_int_equal(first.plan.strategy, GS_STRATEGY_GIVEN);
    assert_int_equal(first.count + first.plan.withhold, 0);
    assert_int_equal(first.plan.finalize, GS_FINALIZE_ALWAYS);
}

TEST(each_strategy_gets_runs_with_and_without_exit) {
    unsigned met[GS_STRATEGY_COUNT][2] = {{0}}, finalized = 0;
    for (uint64_t number = 2; number < 202; number++) {
        struct gs_plan plan = plan_run(&(struct search){.seed = 1}, number).plan;
        met[plan.strategy][plan.finalize == GS_FINALIZE_ALWAYS]++;
        finalized += plan.finalize == GS_FINALIZE_ALWAYS;
    }
    for (int strategy = GS_STRATEGY_STARVE; strategy <= GS_STRATEGY_RANDOM; strategy++)
        assert_true(met[strategy][0] && met[strategy][1]);
    assert_int_equal(finalized, 50);
}

TEST(a_run_depends_on_the_seed_and_not_on_jobs_or_shards) {
    uint64_t seed = plan_run(&(struct search){.seed = 3, .jobs = 1, .shards = 1}, 9).plan.seed;
    assert_true(seed ==
                plan_run(&(struct search){.seed = 3, .jobs = 8, .shard = 2, .shards = 3}, 9).plan.seed);
    assert_true(seed != plan_run(&(struct search){.seed = 4, .jobs = 1, .shards = 1}, 9).plan.seed);
}

static unsigned interval_for(struct gs_cost without_exit, struct gs_cost with_exit) {
    static struct gs_profile profile;
    profile.costs[GS_AT_FINALIZE] = without_exit;
    profile.costs[GS_AT_END] = with_exit;
    return finalize_interval(&profile);
}

TEST(runs_through_exit_keep_a_fifth_of_the_time) {
    for (uint64_t exit_cost = 1; exit_cost < 200; exit_cost++) {
        /* In milliseconds, of which the fork takes one. */
        unsigned every = interval_for((struct gs_cost){8000, 1000000},
                                      (struct gs_cost){8000 * (1 + exit_cost), 1000000 * (1 + exit_cost)});
        assert_true(5 * (2 + exit_cost) >= 2 * (uint64_t)every + exit_cost);
        assert_true(exit_cost < 32 || every == 64);
    }
}

/* Shards measure different times, and must plan the same runs. */
TEST(a_busy_machine_does_not_change_which_runs_go_through_exit) {
    for (uint64_t body = 1; body <= 3; body++)
        for (uint64_t exit = 1; exit <= 3; exit++)
            assert_int_equal(interval_for((struct gs_cost){1000, body * 4000000},
                                          (struct gs_cost){20000, body * 4000000 + exit * 12000000}),
                             8);
}

TEST(a_daemon_thread_sends_every_run_through_exit_unless_that_is_very_slow) {
    for (unsigned every = 4; every <= 16; every *= 2) {
        unsigned offered = 0;
        for (uint64_t number = 17; number < 17 + 64; number++)
            offered += plan_run(&(struct search){.finalize_every = every}, number).plan.finalize !=
                       GS_FINALIZE_NEVER;
        assert_int_equal(offered, every < 16 ? 64 : 16);
    }
}

/* The tries that follow runs 9 to 100, if each profile shows so many promising conflicts in an extension. */
static double tries_with(size_t conflicts) {
    struct pool pool = {.candidates = allocate(conflicts * sizeof *pool.candidates), .count = conflicts};
    struct native_share share = {.temper = EAGER_FOR_EXTENSIONS, .first_profile = 9, .patience = 256};
    double tries = 0;
    for (size_t i = 0; i < conflicts; i++)
        pool.candidates[i] = (struct candidate){.weight = TOP_WEIGHT, .is_in_extension = true};
    share_after_profile(&share, &pool);
    for (uint64_t number = 9; number <= 100; number++)
        tries += tries_after_run(&share, number, TOP_WEIGHT);
    pool_free(&pool);
    return tries;
}

TEST(a_library_with_thousands_of_conflicts_leaves_most_runs_to_the_ordinary_search) {
    assert_true(tries_with(100) == 4 * 92);
    assert_true(tries_with(6000) > 8 && tries_with(6000) < 46);
}

TEST(long_computations_between_events_keep_exit_frequent) {
    assert_int_equal(interval_for((struct gs_cost){1000, 500000000}, (struct gs_cost){900000, 560000000}), 4);
}

TEST(a_sweep_leaves_no_wide_gap) {
    bool met[32] = {0};
    for (uint64_t number = 2, made = 0; made < 2 * LENGTH(met); number++) {
        struct gs_plan plan = plan_run(&(struct search){.seed = 5}, number).plan;
        made += plan.strategy == GS_STRATEGY_STARVE;
        met[plan.sweep >> 59] |= plan.strategy == GS_STRATEGY_STARVE;
    }
    for (size_t i = 0; i < LENGTH(met); i++)
        assert_true(met[i]);
}

/* Saved replays name threads and sites by these values. */
TEST(hashes_keep_their_values) {
    assert_true(gs_mix(1, 2) == 0x1d0b14e4db018fedu);
    assert_int_equal(gs_thread_id("0.1"), 0xadf21dbfu);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_run_forces_nothing_and_goes_through_exit),
        cmocka_unit_test(each_strategy_gets_runs_with_and_without_exit),
        cmocka_unit_test(a_run_depends_on_the_seed_and_not_on_jobs_or_shards),
        cmocka_unit_test(runs_through_exit_keep_a_fifth_of_the_time),
        cmocka_unit_test(a_busy_machine_does_not_change_which_runs_go_through_exit),
        cmocka_unit_test(a_daemon_thread_sends_every_run_through_exit_unless_that_is_very_slow),
        cmocka_unit_test(a_library_with_thousands_of_conflicts_leaves_most_runs_to_the_ordinary_search),
        cmocka_unit_test(long_computations_between_events_keep_exit_frequent),
        cmocka_unit_test(a_sweep_leaves_no_wide_gap),
        cmocka_unit_test(hashes_keep_their_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
