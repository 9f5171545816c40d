/* Rules cannot say where a thread is stopped inside native code. So an input that is to repeat such a failure
 * carries the replay's whole schedule, seven bytes to a rule of the kind GS_RULE_PACKED:
 *
 *     a struct header; for each instruction its offset, file name and build id; the overrides
 *
 * A checksum makes the rules void once a fuzzer has changed any of them. */
#include "search/fuzz.h"

#include <string.h>

#define BYTES_IN_RULE (sizeof(struct gs_rule) - 1)

struct header {
    uint32_t checksum; /* of all that follows, with the zeros that fill the last rule */
    uint8_t finalize, withhold, instruction_count, override_count;
};

struct parcel {
    uint8_t bytes[GS_MAX_RULES * BYTES_IN_RULE];
    size_t size, position;
    bool has_overrun;
};

/* Returns where the next `size` bytes are, or NULL if the parcel ends before. */
static uint8_t *advance(struct parcel *parcel, size_t size) {
    parcel->has_overrun |= size > parcel->size - parcel->position;
    if (parcel->has_overrun)
        return NULL;
    parcel->position += size;
    return parcel->bytes + parcel->position - size;
}

static void put(struct parcel *parcel, const void *data, size_t size) {
    uint8_t *place = advance(parcel, size);
    if (place)
        memcpy(place, data, size);
}

static void take(struct parcel *parcel, void *data, size_t size) {
    const uint8_t *place = advance(parcel, size);
    if (place)
        memcpy(data, place, size);
}

static void take_text(struct parcel *parcel, char *text, size_t capacity) {
    size_t length = strnlen((char *)parcel->bytes + parcel->position, parcel->size - parcel->position);
    parcel->has_overrun |= length >= capacity;
    take(parcel, text, length + 1);
}

static uint32_t checksum_of(const struct parcel *parcel) {
    uint64_t sum = parcel->size;
    for (size_t i = sizeof(uint32_t); i < parcel->size; i++)
        sum = gs_mix(sum, parcel->bytes[i]);
    return sum;
}

bool pack_schedule(const struct schedule *schedule, struct gs_input *input) {
    const struct gs_plan *plan = &schedule->plan;
    *input = (struct gs_input){0};
    for (uint32_t i = 0; i < plan->input.count; i++)
        if (plan->input.rules[i].kind == GS_RULE_OPERATION)
            input->rules[input->count++] = plan->input.rules[i];

    struct header header = {0, plan->finalize, plan->withhold, 0, schedule->count};
    while (header.instruction_count < GS_MAX_INSTRUCTIONS &&
           plan->instructions[header.instruction_count].offset)
        header.instruction_count++;
    struct parcel parcel = {.size = (GS_MAX_RULES - input->count) * BYTES_IN_RULE};
    put(&parcel, &header, sizeof header);
    for (size_t i = 0; i < header.instruction_count; i++) {
        const struct gs_library_name *library = &plan->instructions[i].library;
        put(&parcel, &plan->instructions[i].offset, sizeof(uint64_t));
        put(&parcel, library->file, strlen(library->file) + 1);
        put(&parcel, library->build_id, strlen(library->build_id) + 1);
    }
    put(&parcel, schedule->overrides, schedule->count * sizeof *schedule->overrides);
    if (parcel.has_overrun)
        return false;

    parcel.size = (parcel.position + BYTES_IN_RULE - 1) / BYTES_IN_RULE * BYTES_IN_RULE;
    header.checksum = checksum_of(&parcel);
    memcpy(parcel.bytes, &header, sizeof header);
    for (size_t start = 0; start < parcel.size; start += BYTES_IN_RULE) {
        struct gs_rule *rule = &input->rules[input->count++];
        rule->kind = GS_RULE_PACKED;
        memcpy((uint8_t *)rule + 1, parcel.bytes + start, BYTES_IN_RULE);
    }
    return true;
}

static bool is_valid(const struct gs_override *override, const struct gs_plan *plan) {
    union gs_stop stop = {.argument = override->argument};
    if (override->action == GS_STOP && (stop.when >= GS_STOP_MOMENT_COUNT || !stop.hit || !stop.nanoseconds ||
                                        !plan->instructions[stop.instruction].offset))
        return false;
    return override->event < GS_EV_COUNT && override->action < GS_CHECK && override->count;
}

bool unpack_schedule(struct schedule *schedule) {
    struct schedule unpacked = {.plan = schedule->plan};
    struct gs_plan *plan = &unpacked.plan;
    struct parcel parcel = {0};
    for (uint32_t i = 0; i < plan->input.count; i++)
        if (plan->input.rules[i].kind == GS_RULE_PACKED) {
            memcpy(parcel.bytes + parcel.size, (const uint8_t *)&plan->input.rules[i] + 1, BYTES_IN_RULE);
            parcel.size += BYTES_IN_RULE;
        }
    struct header header = {0};
    take(&parcel, &header, sizeof header);
    if (parcel.has_overrun || header.checksum != checksum_of(&parcel) ||
        header.instruction_count > GS_MAX_INSTRUCTIONS || header.finalize > GS_FINALIZE_IF_THREADS_REMAIN)
        return false;

    plan->strategy = GS_STRATEGY_GIVEN;
    plan->finalize = header.finalize;
    plan->withhold = header.withhold != 0;
    for (size_t i = 0; i < header.instruction_count; i++) {
        struct gs_library_name *library = &plan->instructions[i].library;
        take(&parcel, &plan->instructions[i].offset, sizeof(uint64_t));
        take_text(&parcel, library->file, sizeof library->file);
        take_text(&parcel, library->build_id, sizeof library->build_id);
    }
    for (size_t i = 0; i < header.override_count; i++) {
        struct gs_override *override = APPEND(unpacked.overrides, unpacked.count);
        take(&parcel, override, sizeof *override);
        if (parcel.has_overrun || !is_valid(override, plan)) {
            schedule_free(&unpacked);
            return false;
        }
    }
    *schedule = unpacked;
    return true;
}
