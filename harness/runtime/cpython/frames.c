/* Reads Python frames without calling into the interpreter for anything that allocates. */
#include "runtime/cpython/api.h"

#include <stdio.h>
#include <string.h>

#define FIRST_HIDDEN_OWNER 3 /* frames that the interpreter puts between calls from C */
#define MAX_FRAMES 200
#define HASHED_CALLERS \
    6 /* enough to get from a helper of a library back to the code that tells its uses apart */
#define RUNNER_FRAMES 3 /* below a script: launch.py, the runner, and the function that executes it */
#define ENTRY_BYTES 4   /* room for the instructions that come before the first check */

static void *visible(void *frame) {
    while (frame && py.layout->frame_owner >= 0 && GS_FIELD(frame, frame_owner, char) >= FIRST_HIDDEN_OWNER)
        frame = GS_FIELD(frame, frame_previous, void *);
    return frame;
}

void *gs_top_frame(const void *thread_state) {
    void *frame = thread_state ? GS_FIELD(thread_state, state_frame, void *) : NULL;
    return visible(frame && py.layout->cframe_frame >= 0 ? GS_FIELD(frame, cframe_frame, void *) : frame);
}

static void *frame_before(void *frame) {
    return visible(GS_FIELD(frame, frame_previous, void *));
}

static PyObject *code_of(void *frame) {
    return (PyObject *)(GS_FIELD(frame, frame_code, uintptr_t) & ~(uintptr_t)3);
}

/* In bytes, as PyCode_Addr2Line() wants it. */
static int offset_of(void *frame, PyObject *code) {
    if (py.free_threaded)
        return py.frame_offset(frame); /* each thread may have its own copy of the instructions */
    if (py.version >= GS_PYTHON(11))
        return (int)(GS_FIELD(frame, frame_instruction, char *) - &GS_FIELD(code, code_instructions, char));
    return GS_FIELD(frame, frame_instruction, int) * (py.version >= GS_PYTHON(10) ? 2 : 1);
}

PyObject *gs_outermost_code(void) {
    PyObject *code = NULL;
    for (void *frame = gs_top_frame(py.PyGILState_GetThisThreadState()); frame; frame = frame_before(frame))
        code = code_of(frame);
    return code;
}

void gs_refund_runner_depth(void) {
    static bool refunded;
    char file[1024] = "";
    PyObject *code = gs_outermost_code();
    if (code)
        gs_append_str(file, 0, sizeof file, GS_FIELD(code, code_file, PyObject *));
    if (refunded || gs.settings.revision < 2 || !gs_is_our_python_file(file))
        return;
    refunded = true;
    /* Up to 3.11 the call of exec() counts too. Up to 3.10 the field is the depth, not what is left. */
    int levels = RUNNER_FRAMES + (py.version < GS_PYTHON(12));
    GS_FIELD(py.PyGILState_GetThisThreadState(), state_recursion, int) +=
        py.version >= GS_PYTHON(11) ? levels : -levels;
}

static uint64_t identity_of(PyObject *code) {
    return GS_FIELD(GS_FIELD(code, code_name, PyObject *), str_hash, uint64_t) +
           GS_FIELD(code, code_first_line, int);
}

/* A thread without the GIL keeps the position that it had. During finalization a daemon thread's state is
 * freed under it, so there are no positions then. */
void gs_python_locate(struct gs_thread *self) {
    if ((!gs_python_of(self)->holds_gil && !py.free_threaded) || gs_python_of(self)->at_bytecode)
        return;
    self->site = self->context_site = 0;
    if (py.is_finalizing()) {
        gs_python_update_phase();
        return;
    }
    void *frame = gs_top_frame(gs_python_of(self)->state = py.PyGILState_GetThisThreadState());
    PyObject *code = frame ? code_of(frame) : NULL;
    if (!code || gs_type_of(code) != py.code_type)
        return;
    int offset = offset_of(frame, code);
    self->site = gs_mix(identity_of(code), offset);
    /* A thread that stops on entering a function has really stopped between two statements of the caller. */
    if (offset <= ENTRY_BYTES && (frame = frame_before(frame)) &&
        gs_type_of(code = code_of(frame)) == py.code_type)
        self->context_site = (identity_of(code) + offset_of(frame, code) * 2654435761u) | 1;
}

static void hash_callers(void *data) {
    uint64_t *hash = data;
    void *frame = gs_top_frame(py.PyGILState_GetThisThreadState());
    for (int i = 0; frame && i < HASHED_CALLERS && (frame = frame_before(frame)); i++) {
        PyObject *code = code_of(frame);
        if (gs_type_of(code) != py.code_type)
            return;
        *hash = gs_mix(*hash + identity_of(code), py.PyCode_Addr2Line(code, offset_of(frame, code)));
    }
}

uint32_t gs_python_hash_callers(const struct gs_thread *self) {
    uint64_t hash = 0;
    if (self->site && !py.is_finalizing() && gs.phase < GS_PHASE_FINALIZE)
        gs_try(hash_callers, &hash);
    return hash;
}

struct code_guess {
    const char *object;
    size_t size;
};

static void measure_code(void *data) {
    struct code_guess *guess = data;
    if (strcmp(gs_type_name(GS_FIELD(guess->object, code_name, PyObject *)), "str") == 0 &&
        strcmp(gs_type_name(GS_FIELD(guess->object, code_file, PyObject *)), "str") == 0)
        guess->size = py.layout->code_instructions - py.layout->object_type +
                      2 * (&GS_FIELD(guess->object, object_type, size_t))[1];
}

size_t gs_python_code_at(const uint64_t *word) {
    if (*word != (uintptr_t)py.code_type || !py.attached || py.version < GS_PYTHON(11))
        return 0;
    struct code_guess guess = {(const char *)word - py.layout->object_type, 0};
    gs_try(measure_code, &guess);
    return guess.size;
}

size_t gs_append_str(char *text, size_t length, size_t size, const PyObject *str) {
    uint32_t state = GS_FIELD(str, str_state, uint32_t), width = state / py.layout->str_kind_unit % 8;
    const char *data = (const char *)str +
                       (state & py.layout->str_ascii_mask ? py.layout->str_ascii_data : py.layout->str_data);
    for (ssize_t i = 0; i < GS_FIELD(str, str_length, ssize_t) && length + 5 < size && width <= 4; i++) {
        uint32_t c = 0;
        memcpy(&c, data + i * width, width);
        /* A byte that was not UTF-8 in a file's name is kept as a lone surrogate. */
        bool is_byte = c < 0x80 || (c >= 0xdc80 && c <= 0xdcff);
        unsigned more = is_byte ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
        text[length++] = (char)(c < ' ' ? ' ' : is_byte ? c : 0xff80u >> more | c >> 6 * more);
        while (more--)
            text[length++] = (char)(0x80 | (c >> 6 * more & 0x3f));
    }
    text[length] = 0;
    return length;
}

size_t gs_append_frame(char *text, size_t length, size_t size, PyObject *code, int line) {
    char entry[1024];
    size_t used = gs_append_str(entry, 0, sizeof entry - 256, GS_FIELD(code, code_file, PyObject *));
    used += snprintf(entry + used, sizeof entry - used, "\t%d\t", line);
    used = gs_append_str(entry, used, sizeof entry - 1, GS_FIELD(code, code_name, PyObject *));
    entry[used++] = '\n';
    if (length + used >= size)
        return length;
    memcpy(text + length, entry, used);
    text[length + used] = 0;
    return length + used;
}

struct walk {
    const void *thread_state;
    char *text;
    size_t size;
    unsigned most;
};

static void write_frames(void *data) {
    struct walk *walk = data;
    size_t length = 0;
    for (void *frame = gs_top_frame(walk->thread_state); frame && walk->most--; frame = frame_before(frame)) {
        PyObject *code = code_of(frame);
        if (gs_type_of(code) != py.code_type)
            return;
        int line = py.PyCode_Addr2Line(code, offset_of(frame, code));
        length = gs_append_frame(walk->text, length, walk->size, code,
                                 line > 0 ? line : GS_FIELD(code, code_first_line, int));
    }
}

static void describe(const struct gs_thread *thread, struct walk *walk) {
    *walk->text = 0;
    if (!py.attached || gs.phase == GS_PHASE_EXIT)
        return;
    walk->thread_state = thread == gs_self ? py.PyGILState_GetThisThreadState() : gs_python_of(thread)->state;
    gs_try(write_frames, walk);
}

void gs_python_frames(const struct gs_thread *thread, char *text, size_t size) {
    describe(thread, &(struct walk){.text = text, .size = size, .most = MAX_FRAMES});
}

void gs_python_where(const struct gs_thread *self, char *text, size_t size) {
    char frame[1024];
    describe(self, &(struct walk){.text = frame, .size = sizeof frame, .most = 1});
    char *line = strchr(frame, '\t');
    *text = 0;
    if (!line)
        return;
    *line++ = 0;
    snprintf(text, size, " (%.56s:%.*s)", basename(frame), (int)strcspn(line, "\t"), line);
}

void gs_python_innermost_frames(const struct gs_thread *self, char *text, size_t size, unsigned count) {
    describe(self, &(struct walk){.text = text, .size = size, .most = count});
}
