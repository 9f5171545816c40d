/* Notices a heavy import that comes after the snapshot, and that each run therefore repeats.
 *
 * sys.modules is in the order in which imports ended, so what a run has imported is at its end, and a
 * package comes after the submodules that importing it brought in. Reading it allocates nothing. */
#include "runtime/cpython/api.h"

#include <string.h>

#define HEAVY_MODULES 20  /* of one package; that many take longer to import than a usual run does */
#define MOST_MODULES 2048 /* comparing each with each must stay quick */
#define NAME_SIZE 96

static bool watching;
static PyObject *modules;
static ssize_t imported_before;

void gs_late_imports_watch(void) {
    watching = true;
    modules = py.PySys_GetObject("modules");
    py.Py_IncRef(modules);
}

void gs_late_imports_start_here(void) {
    if (watching)
        imported_before = py.PyDict_Size(modules);
}

static size_t read_new_names(char names[MOST_MODULES][NAME_SIZE]) {
    size_t count = 0;
    PyObject *name = NULL;
    for (ssize_t cursor = 0, seen = 0; count < MOST_MODULES && py.PyDict_Next(modules, &cursor, &name, NULL);)
        if (seen++ >= imported_before && strcmp(gs_type_name(name), "str") == 0)
            gs_append_str(names[count++], 0, NAME_SIZE, name);
    return count;
}

static bool is_submodule(const char *name, const char *package, size_t package_length) {
    return strncmp(name, package, package_length) == 0 && name[package_length] == '.';
}

void gs_late_imports_report(void) {
    static char names[MOST_MODULES][NAME_SIZE];
    /* A new process for each run repeats all imports, and --preload does not help it. */
    if (!watching || !gs.plan.calibrate || gs.settings.cold || *gs.channel->why_cold)
        return;
    size_t count = read_new_names(names), heaviest = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        size_t weight = 1, length = strlen(names[i]);
        for (size_t earlier = 0; earlier < i; earlier++)
            weight += is_submodule(names[earlier], names[i], length);
        if (weight > most) {
            most = weight;
            heaviest = i;
        }
    }
    if (most >= HEAVY_MODULES)
        gs_note(GS_NOTE_REPEATED_IMPORT,
                "Whole runs import %s anew (%zu modules), because that import comes after the snapshot. "
                "--preload %s imports it once, which makes runs quicker.",
                names[heaviest], most, names[heaviest]);
}
