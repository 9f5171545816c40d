/* The environment of a program under test. docs/reference.md lists what is recorded and what is set. */
#include "target/target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool starts_with_any(const char *entry, const char *const *prefixes) {
    while (*prefixes && !starts_with(entry, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

/* A prefix such as PYTHON also matches variables that must not be recorded, such as PYTHON_API_TOKEN, or a
 * package index's URL with a password. */
static bool looks_secret(const char *entry) {
    static const char *const words[] = {"TOKEN", "SECRET", "PASS", "KEY", "CREDENTIAL", "AUTH"};
    AUTO_FREE char *name = format("%.*s", (int)strcspn(entry, "="), entry);
    for (size_t i = 0; i < LENGTH(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return strstr(entry, "://") != NULL;
}

static bool is_recorded(const char *entry) {
    static const char *const prefixes[] = {
        "PYTHON", "POCL_",     "PYOPENCL_", "OCL_ICD_",         "OMP_",
        "GOMP_",  "OPENBLAS_", "MKL_",      "MALLOC_PERTURB_=", "ASAN_OPTIONS=",
        "LANG=",  "LC_",       "TZ=",       "LD_PRELOAD=",      NULL};
    return starts_with_any(entry, prefixes) && strchr(entry, '=') && !looks_secret(entry);
}

struct strings recorded_variables(void) {
    struct strings variables = {0};
    for (char **entry = environ; *entry; entry++)
        if (is_recorded(*entry))
            strings_add(&variables, "%s", *entry);
    strings_sort(&variables);
    return variables;
}

static void set_default(struct strings *environment, const char *entry) {
    if (!get_variable(environment, entry))
        set_variable(environment, entry);
}

/* Later settings in such a list win, so the user's come last. */
static void prepend(struct strings *environment, const char *name, const char *settings) {
    const char *own = get_variable(environment, name);
    AUTO_FREE char *entry = format("%s=%s%s%s", name, settings, own ? ":" : "", own ? own : "");
    set_variable(environment, entry);
}

struct strings environment_for(const struct spec *spec) {
    /* These variables hold paths on this machine, so the supervisor's own values win over recorded ones. */
    static const char *const locations[] = {"PYTHONPATH=", "PYTHONHOME=", "LD_PRELOAD=", NULL};
    struct strings environment = {0};
    for (char **entry = environ; *entry; entry++)
        if (!is_recorded(*entry) || starts_with_any(*entry, locations))
            strings_add(&environment, "%s", *entry);
    for (size_t i = 0; i < spec->variables.count; i++)
        if (is_recorded(spec->variables.items[i]))
            set_default(&environment, spec->variables.items[i]);

    /* These libraries spin by the processor's own clock before they sleep, which no replay could repeat. */
    set_default(&environment, "OPENBLAS_THREAD_TIMEOUT=4");
    set_default(&environment, "OMP_WAIT_POLICY=passive");
    set_default(&environment, "KMP_BLOCKTIME=0");
    /* glibc does not fill a freed block with its pattern if the block goes to a thread's cache. */
    prepend(&environment, "GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    prepend(&environment, "ASAN_OPTIONS", "abort_on_error=1:detect_leaks=0");
    return environment;
}
