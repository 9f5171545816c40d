/* The schedule target: an input is a schedule for the scenario or program that is named after "--". */
#include "client.h"

struct strings target_arguments(const struct strings *given) {
    struct strings arguments = {0};
    if (!given->count)
        die(EXIT_USAGE, "name a target after --, as in: fuzz/run schedule CORPUS -- SCRIPT.py");
    strings_add_all(&arguments, given);
    return arguments;
}
