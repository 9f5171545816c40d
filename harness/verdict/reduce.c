#include "verdict/reduce.h"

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
