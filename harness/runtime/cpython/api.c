#include "runtime/cpython/api.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#define OLDEST GS_PYTHON(7)
#define NEWEST GS_PYTHON(15)

struct gs_python py;

bool gs_python_found(void) {
    return py.version != 0;
}

bool gs_python_is_starting(void) {
    return gs_python_found() && !py.attached;
}

bool gs_python_contains(const void *address) {
    return (uintptr_t)address >= py.text.start && (uintptr_t)address < py.text.end;
}

static int find_code(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct gs_code *wanted = data, code = {.library = info->dlpi_name};
    bool holds = false;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++) {
        uintptr_t start = info->dlpi_addr + part->p_vaddr;
        holds |= part->p_type == PT_LOAD && wanted->start - start < part->p_memsz;
        if (part->p_type == PT_LOAD && (part->p_flags & PF_X)) {
            code.start = code.start ? code.start : start;
            code.end = start + part->p_memsz;
        }
    }
    if (holds)
        *wanted = code;
    return holds;
}

struct gs_code gs_code_at(uintptr_t address) {
    struct gs_code segment = {"", address, address};
    dl_iterate_phdr(find_code, &segment);
    return segment;
}

/* Refuses the program if the unsupported interpreter is its own. In a child it just runs uncontrolled. */
static bool reject(const char *what) {
    if (gs.process->pid == gs_syscall(SYS_getpid) && !gs.is_child)
        gs_refuse(125, "%s is not supported: gilstress needs CPython 3.%u to 3.%u", what, OLDEST >> 16 & 0xff,
                  NEWEST >> 16 & 0xff);
    return false;
}

static bool bind_symbols(void *scope, const char *(*get_version)(void)) {
    unsigned major = 0, minor = 0, patch = 0;
    char name[32];
    sscanf(get_version(), "%u.%u.%u", &major, &minor, &patch); /* NOLINT(cert-err34-c) */
    snprintf(name, sizeof name, "Python %u.%u.%u", major, minor, patch);
    uint32_t version = major << 24 | minor << 16;
    if (version < OLDEST || version > NEWEST)
        return reject(name);
#define X(result, function, parameters)           \
    if (!(py.function = dlsym(scope, #function))) \
        return reject("a Python that does not export " #function);
    GS_PYTHON_FUNCTIONS(X)
#undef X
    py.is_finalizing = dlsym(scope, version >= GS_PYTHON(13) ? "Py_IsFinalizing" : "_Py_IsFinalizing");
    if (version >= GS_PYTHON(12))
        py.frame_offset = dlsym(scope, "PyUnstable_InterpreterFrame_GetLasti");
    py.none = dlsym(scope, "_Py_NoneStruct");
    py.type_type = dlsym(scope, "PyType_Type");
    py.code_type = dlsym(scope, "PyCode_Type");
    py.method_type = dlsym(scope, "PyMethodDescr_Type");
    py.function_type = dlsym(scope, "PyCFunction_Type");
    py.bound_method_type = dlsym(scope, "PyMethod_Type");
    py.system_exit = dlsym(scope, "PyExc_SystemExit");
    py.runtime = dlsym(scope, "_PyRuntime");
    py.free_threaded = strstr(get_version(), "free-threading") != NULL;
    py.version = version | patch << 8 | 0xff;
    py.text = gs_code_at((uintptr_t)get_version);
    if (gs.process->pid == gs_syscall(SYS_getpid)) {
        snprintf(gs.channel->python_version, sizeof gs.channel->python_version, "%u.%u.%u%s", major, minor,
                 patch, py.free_threaded ? "t" : "");
        gs.channel->free_threaded = py.free_threaded;
    }
    return true;
}

bool gs_python_find(const void *address) {
    static const void *tried;
    void *scope = RTLD_DEFAULT;
    Dl_info library;
    if (address &&
        (address == tried || !dladdr(tried = address, &library) || !strstr(library.dli_fname, "python") ||
         !(scope = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD))))
        return false;
    const char *(*get_version)(void) = dlsym(scope, "Py_GetVersion");
    bool is_pypy = !get_version && dlsym(scope, "PyPy_GetVersion");
    dlerror();
    return get_version ? bind_symbols(scope, get_version) : is_pypy && reject("PyPy");
}

bool gs_python_says_no_gil(void) {
    if (!py.attached || py.free_threaded)
        return false;
    /* The finalizing thread goes on freeing after it has given up its state. */
    if (py.is_finalizing())
        return gs_self != TAILQ_FIRST(&gs_threads) && !py.PyGILState_GetThisThreadState() && gs_gil.holder;
    return !py.PyGILState_Check();
}

bool gs_python_says_detached(void) {
    return py.attached && py.free_threaded && !py.is_finalizing() && !py.PyGILState_Check();
}

struct type_guess {
    uintptr_t candidate;
    const char *name;
};

static void examine(void *data) {
    struct type_guess *guess = data;
    PyObject *metatype = gs_type_of((void *)guess->candidate);
    if (metatype != py.type_type && gs_type_of(metatype) != py.type_type)
        return;
    while (metatype && metatype != py.type_type)
        metatype = GS_FIELD(metatype, type_base, PyObject *);
    const char *name = GS_FIELD(guess->candidate, type_name, const char *);
    if (metatype && strlen(name) > 0)
        guess->name = name;
}

/* An object starts 0, 16 or 32 bytes into its block, depending on the headers that the interpreter puts
 * before it. So any of three words may be its type. */
const char *gs_type_name_among(const uintptr_t words[3]) {
    struct type_guess guess = {0};
    for (size_t i = 0; i < 3 && !guess.name; i++)
        if ((guess.candidate = words[i]))
            gs_try(examine, &guess);
    return guess.name;
}

const char *gs_type_name_in(const void *block) {
    const uintptr_t *words = block;
    size_t size = gs_heap_owns(block) ? gs_heap_size_of(block) : 16;
    return gs_type_name_among((uintptr_t[]){words[1], size > 24 ? words[3] : 0, size > 40 ? words[5] : 0});
}

#define OBJECT_ALIGNMENT 16
#define LARGEST_OBJECT 1024

struct object_guess {
    uintptr_t start, address;
    const char *name;
};

/* The word before an object's type is a reference count, which tells it from a table of types. The size of
 * the fixed fields, tp_basicsize, comes straight after tp_name. */
static void examine_object(void *data) {
    struct object_guess *guess = data;
    const intptr_t *type = &GS_FIELD(guess->start, object_type, intptr_t);
    struct type_guess found = {.candidate = *type};
    if (type[-1] > INT32_MAX || type[-1] < (py.free_threaded ? INT32_MIN : 1) || !*type)
        return;
    examine(&found);
    if (guess->address - guess->start < (&GS_FIELD(*type, type_name, size_t))[1])
        guess->name = found.name;
}

const char *gs_type_name_around(const void *address, size_t *offset) {
    struct object_guess guess = {.address = (uintptr_t)address};
    for (*offset = guess.address % OBJECT_ALIGNMENT; py.attached && *offset < LARGEST_OBJECT;
         *offset += OBJECT_ALIGNMENT) {
        guess.start = guess.address - *offset;
        if (gs_try(examine_object, &guess) && guess.name)
            return guess.name;
    }
    return NULL;
}

PyObject *gs_attribute(PyObject *object, const char *name) {
    PyObject *value = object ? py.PyObject_GetAttrString(object, name) : NULL;
    if (!value)
        py.PyErr_Clear();
    return value;
}

PyObject *gs_peek(PyObject *object, const char *name) {
    PyObject *value = gs_attribute(object, name);
    py.Py_DecRef(value);
    return value;
}

PyObject *gs_loaded_module(const char *name) {
    return py.PyDict_GetItemString(py.PySys_GetObject("modules"), name);
}

PyObject *gs_execute(const char *source) {
    PyObject *names = py.PyDict_New();
    py.PyDict_SetItemString(names, "__builtins__", py.PyImport_AddModule("builtins"));
    PyObject *result = py.PyRun_StringFlags(source, PY_FILE_INPUT, names, names, NULL);
    if (!result)
        py.PyErr_Print();
    py.Py_DecRef(result);
    return result ? names : NULL;
}
