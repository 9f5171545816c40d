/* The lifecycle target: an input is a program for the scenario in lifecycle/, and its schedule too. */
#include "client.h"

/* Of two --variant options the later counts, so the user can name another. */
struct strings target_arguments(const struct strings *given) {
    struct strings arguments = {0};
    AUTO_FREE char *scenario = resource_path("fuzz/lifecycle");
    strings_add(&arguments, "--scenario=%s", scenario);
    strings_add(&arguments, "--variant=fixed");
    strings_add_all(&arguments, given);
    return arguments;
}
