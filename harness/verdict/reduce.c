#include "verdict/reduce.h"

#include <stdint.h>

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

bool reduce_once(struct reduction reduction) {
    void *list = reduction.list;
    for (size_t chunk = reduction.length(list); chunk > 1;) {
        chunk = (least(chunk, reduction.length(list)) + 1) / 2;
        for (size_t end = reduction.length(list); end > 0;) {
            size_t start = end - least(chunk, end);
            if (end - start < reduction.length(list) && !reduction.try_without(list, start, end))
                return false;
            end = least(start, reduction.length(list));
        }
    }
    return true;
}

void reduce(struct reduction reduction) {
    for (size_t before = reduction.length(reduction.list);
         reduce_once(reduction) && reduction.length(reduction.list) < before;)
        before = reduction.length(reduction.list);
}

/* The search doubles its stride until it is past the first pass, and then halves what is left. */
size_t find_first_pass(size_t count, enum trial (*try)(const void *data, size_t index), const void *data) {
    size_t low = 0, high = count;
    bool passes = false;
    for (size_t stride = 1; low < high; stride *= 2) {
        size_t probe = low + least(stride - 1, (high - low) / 2);
        enum trial trial = try(data, probe);
        if (trial == TRIAL_FAILS) {
            low = probe + 1;
        } else {
            high = probe;
            passes = trial == TRIAL_PASSES;
        }
    }
    return passes ? high : SIZE_MAX;
}
