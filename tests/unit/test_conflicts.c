/* Which pairs of a made-up log of accesses are conflicts. */
#include "analysis/conflicts/conflicts.h"
#include "common/util.h"
#include "unit.h"

#include <stdlib.h>

enum { A = 3, B = 5 };
enum { WORD = 0x1000, LOCK = 0x2000 };
enum { LOAD = GS_FIRST_ACCESSOR, STORE, STORE_BYTE, EXCHANGE_BYTE, COUNT, CALL, LIBC_STORE, ACCESSORS };

static struct gs_channel *channel;
static struct conflict last;

static void add(uint32_t accessor, uint64_t address, uint32_t detail) {
    struct gs_access_log *log = &channel->accesses;
    log->records[GS_MAX_ACCESS_RECORDS + log->next / (int64_t)sizeof *log->records] =
        (struct gs_access_record){.address = address, .accessor = accessor, .detail = detail};
    log->next += sizeof *log->records;
}

static void run_from(uint32_t thread, enum gs_event event) {
    static uint64_t count;
    add(GS_ACCESS_PLACE, 0, 1);
    add(GS_ACCESS_ANCHOR, (union gs_anchor){{++count, event, GS_PLACE_OWN}}.word, thread);
}

static void run(uint32_t thread) {
    run_from(thread, GS_EV_TICK);
}

static void begin(void) {
    static const struct gs_accessor accessors[ACCESSORS] = {
        [LOAD] = {.size = 8, .flags = GS_READS},
        [STORE] = {.size = 8, .flags = GS_WRITES},
        [STORE_BYTE] = {.size = 1, .flags = GS_WRITES},
        [EXCHANGE_BYTE] = {.size = 1, .flags = GS_READS | GS_WRITES | GS_ATOMIC | GS_EXCHANGES},
        [COUNT] = {.size = 8, .displacement = 16, .flags = GS_READS | GS_WRITES | GS_ATOMIC},
        [CALL] = {.size = 8, .flags = GS_READS | GS_BRANCHES},
        [LIBC_STORE] = {.size = 8, .flags = GS_WRITES | GS_IN_LIBC}};
    free(channel);
    channel = allocate(sizeof *channel);
    channel->tally.observed = true;
    channel->accesses.next = -(int64_t)sizeof channel->accesses.records;
    channel->accesses.accessor_count = ACCESSORS;
    memcpy(channel->accesses.accessors, accessors, sizeof accessors);
    run(A);
}

static void count_one(const struct conflict *conflict, void *count) {
    last = *conflict;
    ++*(int *)count;
}

static int conflicts(void) {
    int count = 0;
    for_each_conflict(channel, count_one, &count);
    return count;
}

static int conflicts_between(uint32_t first, uint64_t address, uint32_t second, uint64_t other_address) {
    begin();
    add(first, address, 0);
    run(B);
    add(second, other_address, 0);
    return conflicts();
}

TEST(a_conflict_needs_a_write_to_the_same_bytes) {
    assert_int_equal(conflicts_between(LOAD, WORD, STORE, WORD), 1);
    assert_int_equal(last.earlier.thread, A);
    assert_int_equal(conflicts_between(STORE, WORD + 4, STORE_BYTE, WORD + 11), 1);
    assert_int_equal(conflicts_between(LOAD, WORD, LOAD, WORD), 0);
    assert_int_equal(conflicts_between(STORE_BYTE, WORD, STORE_BYTE, WORD + 1), 0);
}

TEST(a_wake_up_orders_only_what_came_before_it) {
    begin();
    add(STORE, WORD, 0);
    add(GS_ACCESS_WAKE, 0, B);
    add(STORE, WORD, 0);
    run(B);
    add(LOAD, WORD, 0);
    assert_int_equal(conflicts(), 1);
    assert_int_equal(last.earlier.hit, 2);
}

TEST(the_end_of_a_thread_orders_nothing_without_a_join) {
    for (int joins = 0; joins < 2; joins++) {
        begin();
        add(STORE, WORD, 0);
        run_from(A, GS_EV_EXIT);
        add(GS_ACCESS_ALONE, 0, 0);
        run_from(B, joins ? GS_EV_JOIN : GS_EV_TICK);
        add(LOAD, WORD, 0);
        assert_int_equal(conflicts(), !joins);
    }
}

static int conflicts_under(uint64_t first_lock, uint64_t second_lock) {
    begin();
    for (int i = 0; i < 2; i++) {
        run(i ? B : A);
        add(GS_ACCESS_LOCK, i ? second_lock : first_lock, 0);
        add(STORE, WORD, 0);
        add(GS_ACCESS_UNLOCK, i ? second_lock : first_lock, 0);
    }
    return conflicts();
}

TEST(only_a_common_lock_protects) {
    assert_int_equal(conflicts_under(LOCK, LOCK), 0);
    assert_int_equal(conflicts_under((uintptr_t)GS_THE_GIL, (uintptr_t)GS_THE_GIL), 0);
    assert_int_equal(conflicts_under((uintptr_t)GS_THE_GIL, LOCK), 1);
}

TEST(an_inlined_lock_protects_until_it_is_released) {
    begin();
    for (int i = 0; i < 2; i++) {
        run(i ? B : A);
        add(EXCHANGE_BYTE, LOCK, (struct gs_access_record){.before = 0, .after = 1}.detail);
        add(STORE, WORD, 0);
        add(STORE_BYTE, LOCK, 0);
    }
    assert_int_equal(conflicts(), 0);
    add(STORE, WORD, 0);
    assert_int_equal(conflicts(), 1);
}

TEST(reference_counts_are_left_out_only_on_a_free_threaded_build) {
    assert_int_equal(conflicts_between(COUNT, WORD, COUNT, WORD), 1);
    channel->free_threaded = true;
    assert_int_equal(conflicts(), 0);
}

TEST(a_free_is_a_write_and_an_allocation_makes_a_new_object) {
    for (int frees = 0; frees < 2; frees++) {
        begin();
        add(LOAD, WORD + 8, 0);
        run(B);
        add(frees ? GS_ACCESS_FREE : GS_ACCESS_ALLOCATE, WORD, 32);
        add(STORE, WORD + 8, 0);
        assert_int_equal(conflicts(), frees);
    }
    assert_int_equal(last.later.kind, ACCESS_FREE);
    begin();
    add(STORE, WORD + 50000, 0);
    run(B);
    add(GS_ACCESS_ALLOCATE, WORD, 60000);
    add(STORE, WORD + 50000, 0);
    assert_int_equal(conflicts(), 0);
}

TEST(an_access_in_libc_is_its_callers_unless_that_is_the_runtime) {
    for (int is_ours = 0; is_ours < 2; is_ours++) {
        begin();
        add(CALL, LOCK, 0);
        if (is_ours)
            add(GS_ACCESS_OUR_CALL, 0, 0);
        add(LIBC_STORE, WORD, 0);
        run(B);
        add(LOAD, WORD, 0);
        assert_int_equal(conflicts(), !is_ours);
    }
    assert_true(last.earlier.is_indirect && last.earlier.accessor == &channel->accesses.accessors[CALL]);
}

TEST(a_log_that_the_program_has_spoilt_is_survived) {
    begin();
    for (uint64_t i = 0; i < 20000; i++)
        add(gs_mix(i, 0) % (ACCESSORS + 2), i % 2 ? gs_mix(i, 1) : WORD + gs_mix(i, 1) % 64,
            gs_mix(i, 2) % 8);
    assert_true(conflicts() > 0);
    channel->accesses.next = 1 << 20;
    assert_int_equal(conflicts(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_conflict_needs_a_write_to_the_same_bytes),
        cmocka_unit_test(a_wake_up_orders_only_what_came_before_it),
        cmocka_unit_test(the_end_of_a_thread_orders_nothing_without_a_join),
        cmocka_unit_test(only_a_common_lock_protects),
        cmocka_unit_test(an_inlined_lock_protects_until_it_is_released),
        cmocka_unit_test(reference_counts_are_left_out_only_on_a_free_threaded_build),
        cmocka_unit_test(a_free_is_a_write_and_an_allocation_makes_a_new_object),
        cmocka_unit_test(an_access_in_libc_is_its_callers_unless_that_is_the_runtime),
        cmocka_unit_test(a_log_that_the_program_has_spoilt_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
