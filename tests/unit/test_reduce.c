/* The one reducer, on lists of numbers of which some are needed. */
#include "protocol/schedule.h"
#include "unit.h"
#include "verdict/reduce.h"

#include <string.h>

struct list {
    unsigned items[64];
    size_t count;
    uint64_t needed; /* a bit for each number */
    unsigned trials, most_trials;
};

static size_t length(const void *list) {
    return ((const struct list *)list)->count;
}

static bool try_without(void *data, size_t start, size_t end) {
    struct list *list = data;
    bool stays = true;
    assert_true(start < end && end <= list->count && end - start < list->count);
    for (size_t i = start; i < end; i++)
        stays &= !(list->needed >> list->items[i] & 1);
    if (stays) {
        memmove(list->items + start, list->items + end, (list->count - end) * sizeof *list->items);
        list->count -= end - start;
    }
    return ++list->trials < list->most_trials;
}

static struct list list_of(size_t count, uint64_t needed, unsigned most_trials) {
    struct list list = {.count = count, .needed = needed, .most_trials = most_trials};
    for (unsigned i = 0; i < count; i++)
        list.items[i] = i;
    return list;
}

TEST(exactly_the_needed_items_stay) {
    for (uint64_t seed = 0; seed < 500; seed++) {
        size_t count = 1 + seed % 63;
        uint64_t needed = (gs_mix(seed, 1) & gs_mix(seed, 2) & ((1ull << count) - 1)) | 1ull << seed % count,
                 left = 0;
        struct list list = list_of(count, needed, UINT32_MAX);
        reduce((struct reduction){&list, length, try_without});
        for (size_t i = 0; i < list.count; i++)
            left |= 1ull << list.items[i];
        assert_int_equal(left, needed);
    }
}

TEST(it_stops_when_the_trials_run_out) {
    struct list list = list_of(60, UINT64_MAX, 5);
    reduce((struct reduction){&list, length, try_without});
    assert_int_equal(list.trials, 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(exactly_the_needed_items_stay),
                                       cmocka_unit_test(it_stops_when_the_trials_run_out)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
