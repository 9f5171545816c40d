/* Gives each run random numbers of its own. A generator that set-up seeded from the system's entropy would
 * otherwise repeat one sequence in every run. A generator whose state the program chose, or saved, is left.
 *
 * Both Python's generators and numpy's global one are Mersenne Twisters, for which nearly any words are a
 * valid state. We write the words directly, so a run has no step or allocation more than it would have had.
 */
#include "runtime/cpython/api.h"

#include <string.h>

#define STATE_WORDS 624
#define FIRST_WORD_AFTER_SEEDING 0x80000000u
#define MOST_GENERATORS 64 /* we keep each alive, so there has to be a limit */

/* What follows the header of a _random.Random. */
struct twister {
    int position;
    uint32_t words[STATE_WORDS];
};

static gs_builtin *seed, *get_state, *set_state;
static bool seed_takes_a_tuple;
static PyObject *unseeded[MOST_GENERATORS]; /* last seeded from entropy, in set-up; NULL for a free place */
static uint32_t *numpy_words, numpy_words_at_import[STATE_WORDS];

static struct twister *twister_of(PyObject *generator) {
    return (struct twister *)(&GS_FIELD(generator, object_type, PyObject *) + 1);
}

static PyObject **place_of(const PyObject *generator) {
    for (size_t i = 0; i < MOST_GENERATORS; i++)
        if (unseeded[i] == generator)
            return &unseeded[i];
    return NULL;
}

static void leave_alone(PyObject *generator) {
    PyObject **place = gs.running ? NULL : place_of(generator);
    if (place) {
        *place = NULL;
        py.Py_DecRef(generator);
    }
}

static bool asks_for_entropy(PyObject *arguments, const void *count) {
    if (seed_takes_a_tuple)
        return py.PyTuple_Size(arguments) == 0 || py.PyTuple_GetItem(arguments, 0) == py.none;
    return !count || *(PyObject **)arguments == py.none;
}

static PyObject *on_seed(PyObject *generator, PyObject *arguments, void *count, void *c) {
    PyObject *result = seed(generator, arguments, count, c);
    if (!result || gs.running)
        return result;
    leave_alone(generator);
    /* Seeding leaves these two values, which shows that the state is where we expect it. */
    const struct twister *twister = twister_of(generator);
    bool understood = twister->position == STATE_WORDS && twister->words[0] == FIRST_WORD_AFTER_SEEDING;
    PyObject **place = place_of(NULL);
    if (place && understood && asks_for_entropy(arguments, count))
        py.Py_IncRef(*place = generator);
    return result;
}

static PyObject *on_get_state(PyObject *generator, PyObject *a, void *b, void *c) {
    leave_alone(generator);
    return get_state(generator, a, b, c);
}

static PyObject *on_set_state(PyObject *generator, PyObject *a, void *b, void *c) {
    leave_alone(generator);
    return set_state(generator, a, b, c);
}

static void meet_random(PyObject *module) {
    PyObject *type = gs_peek(module, "Random"), *method = gs_peek(type, "seed");
    if (!method || gs_type_of(method) != py.method_type)
        return;
    seed_takes_a_tuple = GS_FIELD(method, method_definition, PyMethodDef *)->flags & METH_VARARGS;
    seed = gs_replace_builtin(method, on_seed);
    get_state = gs_replace_builtin(gs_peek(type, "getstate"), on_get_state);
    set_state = gs_replace_builtin(gs_peek(type, "setstate"), on_set_state);
}

/* The capsule is numpy's interface for C. It holds a pointer to the state, which starts with the words. */
static void meet_numpy(PyObject *module) {
    PyObject *generator = gs_attribute(gs_peek(module, "_rand"), "_bit_generator"); /* kept for good */
    PyObject *capsule = gs_peek(generator, "capsule");
    if (!capsule || !strstr(gs_type_name(generator), "MT19937"))
        return;
    uint32_t **interface = py.PyCapsule_GetPointer(capsule, "BitGenerator");
    if (interface)
        memcpy(numpy_words_at_import, numpy_words = *interface, sizeof numpy_words_at_import);
}

void gs_seeds_meet_module(PyObject *module) {
    const char *name = gs.settings.revision >= 2 ? py.PyModule_GetName(module) : NULL;
    if (name && !seed && strcmp(name, "_random") == 0)
        meet_random(module);
    else if (name && !numpy_words && strcmp(name, "numpy.random.mtrand") == 0)
        meet_numpy(module);
    py.PyErr_Clear();
}

static void fill(uint32_t *words, uint64_t generator_number) {
    uint64_t stream = gs_mix(gs.plan.entropy, generator_number);
    if (gs.settings.real_entropy)
        gs_syscall(SYS_getrandom, &stream, sizeof stream, 0);
    for (size_t i = 0; i < STATE_WORDS; i++)
        words[i] = (uint32_t)gs_mix(stream, i);
}

void gs_seeds_begin_run(void) {
    for (size_t i = 0; i < MOST_GENERATORS; i++)
        if (unseeded[i])
            fill(twister_of(unseeded[i])->words, i);
    /* We cannot see numpy's methods being called. So its generator must be untouched, and the snapshot must
     * not be a late one, before which the program itself has run and may have saved the state. */
    if (numpy_words && !gs.settings.late &&
        memcmp(numpy_words, numpy_words_at_import, sizeof numpy_words_at_import) == 0)
        fill(numpy_words, MOST_GENERATORS);
}
