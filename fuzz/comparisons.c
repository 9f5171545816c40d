/* Gets a harness's data past its comparisons. libFuzzer would try their operands too, but it counts on a
 * thousand times more runs than we can make. So each comparison keeps an input that has reached it, and a
 * mutation puts the wanted value where the data has the value that was found. */
#include "client.h"
#include "protocol/schedule.h"

#include <string.h>
#include <sys/param.h>

#define SLOTS 4096  /* A comparison takes the slot of an earlier one with the same hash. */
#define PATIENCE 24 /* tries; after those, a comparison gets ever fewer */

static struct known_comparison {
    struct gs_comparison comparison;
    struct witness *witness;
    uint64_t key, tries;
} known[SLOTS];

void __sanitizer_cov_trace_cmp8(uint64_t first, uint64_t second);
void __sanitizer_weak_hook_memcmp(void *caller, const void *first, const void *second, size_t size,
                                  int result);

static uint64_t number_of(const struct gs_comparison *comparison, int side) {
    uint64_t number;
    memcpy(&number, comparison->operands[side], sizeof number);
    return number;
}

void learn_comparisons(const struct gs_fuzz_request *unit, const struct gs_feedback *feedback) {
    for (const struct gs_comparison *each = feedback->comparisons;
         each < feedback->comparisons + GS_COMPARISONS; each++) {
        if (!each->site || each->sizes[0] > GS_OPERAND_SIZE || each->sizes[1] > GS_OPERAND_SIZE)
            continue;
        /* Each further item that a loop gets past makes its comparison a new one. */
        uint64_t key = gs_mix(each->site, each->equal_before);
        struct known_comparison *slot = &known[key % SLOTS];
        slot->tries = slot->key == key ? slot->tries : 0;
        slot->key = key;
        slot->comparison = *each;
        keep_witness(&slot->witness, unit);
        if (each->is_number)
            __sanitizer_cov_trace_cmp8(number_of(each, 0), number_of(each, 1));
        else
            __sanitizer_weak_hook_memcmp((void *)(uintptr_t)each->site, each->operands[0], each->operands[1],
                                         MAX(each->sizes[0], each->sizes[1]), 1);
    }
}

/* A random one of the places at which the data has those bytes; SIZE_MAX if there is none. */
static size_t find_in(const struct gs_data *data, const uint8_t *bytes, size_t size) {
    size_t found = SIZE_MAX, count = 0;
    for (size_t at = 0; size && at + size <= data->size; at++)
        if (memcmp(data->bytes + at, bytes, size) == 0 && one_in(++count))
            found = at;
    return found;
}

static void splice(struct gs_data *data, size_t at, size_t removed, const uint8_t *bytes, size_t size,
                   size_t most) {
    if (data->size - removed + size > most)
        return;
    memmove(data->bytes + at + size, data->bytes + at + removed, data->size - at - removed);
    memcpy(data->bytes + at, bytes, size);
    data->size += size - removed;
}

static void reverse(uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size / 2; i++) {
        uint8_t first = bytes[i];
        bytes[i] = bytes[size - 1 - i];
        bytes[size - 1 - i] = first;
    }
}

/* Data that grows gets random bytes, so that its next comparison finds the one that it has read. */
static void resize(struct gs_data *data, size_t size) {
    while (data->size < size)
        data->bytes[data->size++] = below(UINT8_MAX + 1);
    data->size = size;
}

static void put_number(struct gs_data *data, uint64_t found, uint64_t wanted, size_t most) {
    wanted += one_in(2) ? 0 : below(3) - 1; /* for comparisons of order */
    size_t width = 1;
    while (width < sizeof wanted && ((found | wanted) >> 8 * width))
        width *= 2;
    uint8_t old[sizeof found], new[sizeof wanted];
    memcpy(old, &found, sizeof old);
    memcpy(new, &wanted, sizeof new);
    if (one_in(2)) {
        reverse(old, width);
        reverse(new, width);
    }
    size_t at = find_in(data, old, width);
    if (found == data->size && wanted <= most && (at == SIZE_MAX || one_in(2)))
        resize(data, wanted);
    else if (at != SIZE_MAX)
        memcpy(data->bytes + at, new, width);
    else /* The harness has perhaps run out of data, or scaled what it read. */
        resize(data, MIN(data->size + width, most));
}

static void put_bytes(struct gs_data *data, const struct gs_comparison *comparison, int wanted, size_t most) {
    size_t size = comparison->sizes[wanted], removed = comparison->sizes[!wanted];
    size_t at = find_in(data, comparison->operands[!wanted], removed);
    if (at == SIZE_MAX) {
        at = one_in(2) ? below(data->size + 1) : one_in(2) ? 0 : data->size;
        removed = one_in(2) ? 0 : MIN(size, data->size - at);
    }
    splice(data, at, removed, comparison->operands[wanted], size, most);
}

bool aim_at_comparison(struct gs_fuzz_request *unit, size_t most_data) {
    struct known_comparison *least = NULL;
    for (size_t i = 0, start = below(SLOTS); i < SLOTS; i++) {
        struct known_comparison *each = &known[(start + i) % SLOTS];
        least = each->witness && (!least || each->tries < least->tries) ? each : least;
    }
    if (!least || below(least->tries + 1) > PATIENCE)
        return false;
    least->tries++;
    read_witness(least->witness, unit);
    const struct gs_comparison *comparison = &least->comparison;
    int wanted = comparison->first_is_constant ? 0 : (int)below(2);
    if (comparison->is_number)
        put_number(&unit->data, number_of(comparison, !wanted), number_of(comparison, wanted), most_data);
    else
        put_bytes(&unit->data, comparison, wanted, most_data);
    return true;
}
