/* Which orders are tried. A few modules get every permutation. More get the rows of a balanced Latin square
 * (Williams, 1949), in which each module comes first once, and each comes directly after each other one.
 * Both matter, since the first library to need a symbol or a dependency often decides it for all. */
#include "imports/imports.h"

#include <string.h>

#define MOST_PERMUTED 4 /* modules; four have 24 orders, and five would have 120 */

bool tries_every_order(size_t modules) {
    return modules <= MOST_PERMUTED;
}

uint64_t import_order_count(size_t modules) {
    uint64_t count = 1;
    if (!tries_every_order(modules))
        return modules % 2 ? 2 * modules : modules; /* an odd square needs its mirror image too */
    for (size_t i = 2; i <= modules; i++)
        count *= i;
    return count;
}

static void move_to_front(size_t *items, size_t index) {
    size_t item = items[index];
    memmove(items + 1, items, index * sizeof *items);
    items[0] = item;
}

/* The first row is 0, 1, n-1, 2, n-2 and so on, and each later one adds 1 to it. The symbols are then renamed
 * by their places in the first row, which makes that the order given. */
static size_t square_entry(size_t n, size_t row, size_t column) {
    column = row < n ? column : n - 1 - column;
    size_t symbol = (row + (column % 2 ? (column + 1) / 2 : n - column / 2)) % n;
    return symbol == 0 ? 0 : symbol <= n / 2 ? 2 * symbol - 1 : 2 * (n - symbol);
}

struct strings import_order(const struct strings *modules, uint64_t seed, uint64_t number) {
    size_t n = modules->count;
    uint64_t round = (number - 1) / import_order_count(n), row = (number - 1) % import_order_count(n);
    AUTO_FREE size_t *indexes = allocate(n * sizeof *indexes);
    struct strings order = {0};
    for (size_t i = 0; i < n; i++)
        indexes[i] = i;
    for (size_t i = 0; i < n; i++) {
        if (tries_every_order(n)) {
            move_to_front(indexes + i, row % (n - i));
            row /= n - i;
        } else if (round) { /* each round has a square of its own */
            move_to_front(indexes + i, gs_mix(gs_mix(seed, round), i) % (n - i));
        }
    }
    for (size_t i = 0; i < n; i++)
        strings_add(&order, "%s",
                    modules->items[indexes[tries_every_order(n) ? i : square_entry(n, row, i)]]);
    return order;
}
