/* Looks for a lock or an object among the globals of all modules. It runs at a failure, on any thread and
 * without the GIL, so it only reads. */
#include "runtime/cpython/api.h"

#include <stdio.h>
#include <string.h>

#define MOST_FIELDS 8 /* words; a lock's object is small */

static PyObject *modules;

struct search {
    const void *wanted;
    char *name;
    size_t size;
    int rank;
    const uintptr_t *fields;
    size_t field_count;
};

void gs_globals_attach(void) {
    modules = py.PySys_GetObject("modules");
}

PyObject *gs_all_modules(void) {
    return modules;
}

static size_t count_fields(const PyObject *object) {
    /* A type's basic size follows its name. */
    size_t size = (&GS_FIELD(gs_type_of(object), type_name, size_t))[1] / sizeof(uintptr_t);
    return size < MOST_FIELDS ? size : 0;
}

/* A module that has imported the object is a worse place to name than the one that defines its class. */
static void offer(struct search *search, const char *module, PyObject *key, const PyObject *value) {
    char variable[64];
    bool is_main = strcmp(module, "__main__") == 0;
    size_t length = strlen(module);
    int rank = is_main ? 1 : strncmp(gs_type_name(value), module, length) == 0 ? 2 + (int)length : 2;
    if (rank <= search->rank || strcmp(gs_type_name(key), "str") != 0)
        return;
    gs_append_str(variable, 0, sizeof variable, key);
    snprintf(search->name, search->size, "%s%s%s", is_main ? "" : module, is_main ? "" : ".", variable);
    *search = (struct search){search->wanted, search->name,        search->size,
                              rank,           (const void *)value, count_fields(value)};
}

static void search_modules(void *data) {
    struct search *search = data;
    PyObject *name, *module, *key, *value;
    for (ssize_t i = 0; py.PyDict_Next(modules, &i, &name, &module);) {
        char text[128];
        if (strcmp(gs_type_name(module), "module") != 0 || strcmp(gs_type_name(name), "str") != 0)
            continue;
        gs_append_str(text, 0, sizeof text, name);
        for (ssize_t j = 0; py.PyDict_Next(py.PyModule_GetDict(module), &j, &key, &value);)
            if (value == search->wanted || memmem(value, count_fields(value) * sizeof(uintptr_t),
                                                  &search->wanted, sizeof search->wanted))
                offer(search, text, key, value);
    }
}

const struct gs_thread *gs_python_find_global(const void *wanted, char *name, size_t size) {
    struct search search = {.wanted = wanted, .name = name, .size = size};
    *name = 0;
    if (!modules || !py.attached || gs.phase >= GS_PHASE_FINALIZE || !gs_try(search_modules, &search))
        return NULL;
    const struct gs_thread *owner = NULL;
    for (size_t i = 0; i < search.field_count && !owner; i++)
        owner = search.fields[i] ? gs_thread_by_handle(search.fields[i]) : NULL;
    return owner;
}
