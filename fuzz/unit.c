/* Reads and writes libFuzzer's inputs, and keeps those that the mutator wants to come back to. */
#include "client.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define RULE sizeof(struct gs_rule)
#define TRAILER (1 + GS_RULES_MARK_SIZE)

bool takes_data;

void read_unit(struct gs_fuzz_request *unit, const uint8_t *bytes, size_t size) {
    size_t count = takes_data ? 0 : MIN(size / RULE, GS_MAX_RULES), data_size = takes_data ? size : 0;
    if (takes_data && size >= TRAILER &&
        memcmp(bytes + size - GS_RULES_MARK_SIZE, GS_RULES_MARK, GS_RULES_MARK_SIZE) == 0 &&
        bytes[size - TRAILER] <= MIN(GS_MAX_RULES, (size - TRAILER) / RULE)) {
        count = bytes[size - TRAILER];
        data_size = size - TRAILER - count * RULE;
    }
    unit->input = (struct gs_input){.count = count};
    unit->data.size = MIN(data_size, GS_MAX_DATA);
    if (!size)
        return;
    memcpy(unit->data.bytes, bytes, unit->data.size);
    memcpy(unit->input.rules, bytes + data_size, count * RULE);
}

size_t write_unit(const struct gs_fuzz_request *unit, uint8_t *bytes, size_t most) {
    size_t size = MIN(unit->data.size, most), trailer = takes_data ? TRAILER : 0;
    size_t count = most - size < trailer ? 0 : MIN(unit->input.count, (most - size - trailer) / RULE);
    memcpy(bytes, unit->data.bytes, size);
    memcpy(bytes + size, unit->input.rules, count * RULE);
    size += count * RULE;
    if (!count || !takes_data)
        return size;
    bytes[size] = count;
    memcpy(bytes + size + 1, GS_RULES_MARK, GS_RULES_MARK_SIZE);
    return size + TRAILER;
}

size_t size_of_unit(const struct gs_fuzz_request *unit) {
    return offsetof(struct gs_fuzz_request, data.bytes) + unit->data.size;
}

size_t room_for_data(size_t most) {
    size_t for_rules = GS_MAX_RULES * RULE + TRAILER;
    return MIN(most > for_rules ? most - for_rules : most, GS_MAX_DATA);
}

struct witness {
    size_t holders, size;
    uint8_t unit[];
};

static struct witness *last;

static void let_go(struct witness *witness) {
    if (witness && --witness->holders == 0)
        free(witness);
}

void forget_last_witness(void) {
    let_go(last);
    last = NULL;
}

void keep_witness(struct witness **holder, const struct gs_fuzz_request *unit) {
    if (!last) {
        last = allocate(sizeof *last + size_of_unit(unit));
        *last = (struct witness){1, size_of_unit(unit)};
        memcpy(last->unit, unit, last->size);
    }
    struct witness *former = *holder;
    last->holders++;
    *holder = last;
    let_go(former);
}

void read_witness(const struct witness *witness, struct gs_fuzz_request *unit) {
    memcpy(unit, witness->unit, witness->size);
}
