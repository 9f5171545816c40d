/* What the code that Atheris has instrumented calls in a run, in the place of Atheris's own tracer.
 * python/gilstress/harness.py puts them there. The interpreter checks for a GIL request after any call. The
 * code as it is shipped has no call here, so those checks are no points. */
#include "runtime/cpython/api.h"
#include "runtime/sched/decide.h"

#include <string.h>

#define MOST_EQUALS 32 /* at one comparison; a fuzzer gets no help with the items after that many */
#define ARGUMENT(index) (((PyObject **)arguments)[index])

/* data(): the run's bytes, or None if it has none. */
PyObject *gs_harness_data(PyObject *module, PyObject *arguments, void *unused, void *unused_too) {
    (void)module, (void)arguments, (void)unused, (void)unused_too;
    const struct gs_data *data = &gs.channel->data;
    gs.channel->takes_data = true;
    return gs.plan.data ? py.PyBytes_FromStringAndSize((const char *)data->bytes,
                                                       data->size < GS_MAX_DATA ? data->size : GS_MAX_DATA)
                        : gs_none();
}

/* branch(number) */
PyObject *gs_harness_branch(PyObject *module, PyObject *arguments, void *unused, void *unused_too) {
    (void)module, (void)unused, (void)unused_too;
    if (gs.plan.feeds_back)
        gs_feed_count(GS_BRANCHED, py.PyLong_AsLong(ARGUMENT(0)));
    gs_gil_skip_tick();
    return gs_none();
}

/* Runs none of the program's code, and allocates nothing. Returns false for a value of any other type. */
static bool read_operand(PyObject *value, struct gs_comparison *comparison, int side) {
    const char *type = gs_type_name(value);
    char text[GS_OPERAND_SIZE + 1] = "", *bytes = text;
    ssize_t size = 0;
    int overflow = 0;
    long number;
    if ((comparison->is_number = strcmp(type, "int") == 0)) {
        number = py.PyLong_AsLongAndOverflow(value, &overflow);
        bytes = (char *)&number;
        size = sizeof number;
    } else if (strcmp(type, "bytes") == 0) {
        py.PyBytes_AsStringAndSize(value, &bytes, &size);
    } else if (strcmp(type, "str") == 0) {
        size = gs_append_str(text, 0, sizeof text, value);
    } else {
        return false;
    }
    comparison->sizes[side] = size < GS_OPERAND_SIZE ? size : GS_OPERAND_SIZE;
    memcpy(comparison->operands[side], bytes, comparison->sizes[side]);
    return !overflow;
}

static void note_comparison(PyObject *first, PyObject *second, uint32_t site, bool first_is_constant) {
    struct gs_comparison comparison = {.site = site | 1u << 31, .first_is_constant = first_is_constant};
    static uint8_t equals[GS_COMPARISONS];
    uint8_t *equal = &equals[site % GS_COMPARISONS];
    if (gs_type_of(first) != gs_type_of(second) || !read_operand(first, &comparison, 0) ||
        !read_operand(second, &comparison, 1))
        return;
    comparison.equal_before = *equal;
    if (memcmp(comparison.operands[0], comparison.operands[1], GS_OPERAND_SIZE) == 0)
        *equal += *equal < MOST_EQUALS;
    else
        gs.channel->feedback.comparisons[site % GS_COMPARISONS] = comparison;
}

/* compare(left, right, operator, number, left_is_constant): the result of the comparison. */
PyObject *gs_harness_compare(PyObject *module, PyObject *arguments, void *unused, void *unused_too) {
    (void)module, (void)unused, (void)unused_too;
    if (gs.plan.feeds_back)
        note_comparison(ARGUMENT(0), ARGUMENT(1), py.PyLong_AsLong(ARGUMENT(3)),
                        py.PyObject_IsTrue(ARGUMENT(4)));
    /* Atheris passes the argument of COMPARE_OP, whose low bits hold flags from Python 3.12 on. */
    int flag_bits = py.version >= GS_PYTHON(13) ? 5 : py.version >= GS_PYTHON(12) ? 4 : 0;
    int operation = (int)py.PyLong_AsLong(ARGUMENT(2)) >> flag_bits;
    PyObject *result = py.PyObject_RichCompare(ARGUMENT(0), ARGUMENT(1), operation);
    if (result)
        gs_gil_skip_tick();
    return result;
}

/* match(example, subject): a pattern is about to be used, and `example` is a text that it matches. */
PyObject *gs_harness_match(PyObject *module, PyObject *arguments, void *unused, void *unused_too) {
    (void)module, (void)unused, (void)unused_too;
    struct gs_comparison comparison = {.first_is_constant = true};
    if (gs.plan.feeds_back && read_operand(ARGUMENT(0), &comparison, 0)) {
        uint64_t hash = 0;
        for (size_t i = 0; i < comparison.sizes[0]; i++)
            hash = gs_mix(hash, comparison.operands[0][i]);
        comparison.site = hash | 1u << 31;
        gs.channel->feedback.comparisons[hash % GS_COMPARISONS] = comparison;
    }
    return gs_none();
}
