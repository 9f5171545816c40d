#include "campaign/campaign.h"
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
        cmocka_unit_test(hashes_keep_their_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
