/* Stops in replay files. Each names its instruction in full, where a schedule has a table of them. */
#include "protocol/names.h"
#include "verdict/replay.h"

#include <stdlib.h>

json_t *stop_to_json(const struct gs_plan *plan, uint64_t argument) {
    union gs_stop stop = {.argument = argument};
    const struct gs_instruction *instruction = &plan->instructions[stop.instruction];
    const struct gs_library_name *library = &instruction->library;
    AUTO_FREE char *file = format("%.*s", (int)sizeof library->file - 1, library->file);
    AUTO_FREE char *build_id = format("%.*s", (int)sizeof library->build_id - 1, library->build_id);
    return json_pack("{so so so ss sI sI}", "library", json_text(file), "build_id", json_text(build_id),
                     "offset", json_sprintf("0x%lx", instruction->offset), "when",
                     gs_stop_moment_names[stop.when % GS_STOP_MOMENT_COUNT], "hit", (json_int_t)stop.hit,
                     "nanoseconds", (json_int_t)stop.nanoseconds);
}

static bool read_instruction(json_t *object, struct gs_instruction *instruction) {
    struct gs_library_name *library = &instruction->library;
    const char *file, *build_id, *offset;
    char *end;
    if (json_unpack(object, "{ss ss ss}", "library", &file, "build_id", &build_id, "offset", &offset) != 0 ||
        strlen(file) >= sizeof library->file || strlen(build_id) >= sizeof library->build_id)
        return false;
    *instruction = (struct gs_instruction){.offset = strtoull(offset, &end, 16)};
    memcpy(library->file, file, strlen(file));
    memcpy(library->build_id, build_id, strlen(build_id));
    return instruction->offset && !*end;
}

unsigned slot_of_instruction(const struct gs_plan *plan, const struct gs_instruction *instruction) {
    unsigned index = 0;
    while (index < GS_MAX_INSTRUCTIONS && plan->instructions[index].offset &&
           !gs_is_same_instruction(&plan->instructions[index], instruction))
        index++;
    return index;
}

bool stop_from_json(json_t *object, struct gs_plan *plan, uint64_t *argument) {
    struct gs_instruction instruction;
    const char *moment_name;
    json_int_t hit, length;
    if (json_unpack(object, "{ss sI sI}", "when", &moment_name, "hit", &hit, "nanoseconds", &length) != 0 ||
        !read_instruction(object, &instruction))
        return false;
    int moment = gs_name_index(gs_stop_moment_names, GS_STOP_MOMENT_COUNT, moment_name);
    unsigned index = slot_of_instruction(plan, &instruction);
    if (index == GS_MAX_INSTRUCTIONS || moment < 0 || hit < 1 || hit > GS_MAX_HIT || length < 1 ||
        (uint64_t)length > GS_MAX_STOP_LENGTH)
        return false;
    plan->instructions[index] = instruction;
    *argument =
        (union gs_stop){{.instruction = index, .when = moment, .hit = hit, .nanoseconds = length}}.argument;
    return true;
}

bool has_recorded_libraries(const struct replay *replay, const struct outcome *outcome,
                            struct problem *problem) {
    for (unsigned i = 0; i < GS_MAX_INSTRUCTIONS; i++) {
        const struct gs_library_name *library = &replay->plan.instructions[i].library;
        if (outcome->channel->tally.other_builds >> i & 1)
            return refuse(
                problem, EXIT_CANNOT_TEST,
                "the replay diverged: it stops a thread at an instruction of %s with the build id %s, and "
                "that library is now another build. `replay --search` looks for the failure in code that "
                "has changed",
                library->file, library->build_id);
    }
    return true;
}
