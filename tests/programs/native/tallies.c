// Unguarded updates of a global, an item of one, a field and a bare block, for the names that reports give to
// memory.
#include <Python.h>
#include <string.h>

typedef struct {
    PyObject ob_base;
    long unused;
    struct {
        volatile long misses, hits;
    } counts;
    long *cells;
} Tally;

static volatile long calls;
static volatile struct { long key, value; } grid[3][5];

// The call keeps the load and the store apart, whatever the optimiser does.
__attribute__((noinline)) static long successor(volatile long value) {
    return value + 1;
}

__attribute__((noinline)) static void add_to_global(void) {
    long old = calls;       // reads the global
    calls = successor(old); // writes the global
}

__attribute__((noinline)) static void add_to_item(size_t column) {
    long old = grid[2][column].value;       // reads the item
    grid[2][column].value = successor(old); // writes the item
}

__attribute__((noinline)) static void add_to_field(Tally *tally) {
    long old = tally->counts.hits;       // reads the field
    tally->counts.hits = successor(old); // writes the field
}

__attribute__((noinline)) static void add_to_block(volatile long *cells) {
    long old = cells[3];       // reads the block
    cells[3] = successor(old); // writes the block
}

static PyObject *add(PyObject *self, PyObject *name) {
    Tally *tally = (Tally *)self;
    const char *where = PyUnicode_AsUTF8(name);
    PyThreadState *state = PyEval_SaveThread();
    if (strcmp(where, "global") == 0)
        add_to_global();
    else if (strcmp(where, "item") == 0)
        add_to_item(strlen(where));
    else if (strcmp(where, "field") == 0)
        add_to_field(tally);
    else
        add_to_block(tally->cells);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *total(PyObject *self, PyObject *unused) {
    (void)unused;
    const Tally *tally = (Tally *)self;
    return PyLong_FromLong(calls + grid[2][4].value + tally->counts.hits + tally->cells[3]);
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    Tally *tally = (Tally *)PyType_GenericNew(type, arguments, keywords);
    if (tally)
        tally->cells = calloc(5, sizeof(long)); // allocates the block
    return (PyObject *)tally;
}

static PyMethodDef methods[] = {{"add", add, METH_O, NULL}, {"total", total, METH_NOARGS, NULL}, {0}};
static PyType_Slot slots[] = {{Py_tp_new, create}, {Py_tp_methods, methods}, {0}};
static PyType_Spec spec = {.name = "tallies.Tally", .basicsize = sizeof(Tally), .slots = slots};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tallies", .m_size = -1};

PyMODINIT_FUNC PyInit_tallies(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module)
        PyModule_AddObject(module, "Tally", PyType_FromSpec(&spec));
    return module;
}
