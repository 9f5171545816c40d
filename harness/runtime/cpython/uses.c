/* Writes the gs_use_records of a shadowed run. */
#include "runtime/cpython/api.h"
#include "runtime/sched/holds.h"

#include <string.h>

#define FRAMES_TEXT_LIMIT 8192 /* bytes */
#define RECENT_TEXTS 4096
#define LOCK_BITS 64

static GS_THREAD_LOCAL struct gs_use_record *last_use;
static GS_THREAD_LOCAL uint64_t logged_locks;
static GS_THREAD_LOCAL uint32_t last_spot, spot_before_lock;
static GS_THREAD_LOCAL uint64_t locks_at_last_spot;

/* Names, values and stacks come again and again, so equal texts share one record. */
static gs_ref log_once(const char *text) {
    static struct {
        uint64_t hash;
        gs_ref ref;
    } recent[RECENT_TEXTS];
    uint64_t hash = gs_hash_text(text), slot = hash % RECENT_TEXTS;
    if (recent[slot].hash != hash) {
        recent[slot].hash = hash;
        recent[slot].ref = gs_log_text(text);
    }
    return recent[slot].ref;
}

/* A lock's bit comes from the order in which locks were first seen, since no result may depend on an address.
 */
static uint64_t locks_of(const struct gs_thread *thread) {
    static const void *seen[LOCK_BITS];
    static unsigned count;
    const struct gs_hold *hold;
    uint64_t locks = 0;
    LIST_FOREACH(hold, &thread->holds, of_thread) {
        unsigned bit = 0;
        while (bit < LOCK_BITS && seen[bit] != hold->object)
            bit++;
        if (bit == LOCK_BITS)
            seen[bit = count++ % LOCK_BITS] = hold->object;
        locks |= 1ull << bit;
    }
    return locks;
}

static void note_new_locks(void) {
    if (locks_of(gs_self) & ~locks_at_last_spot)
        spot_before_lock = last_spot;
}

void gs_uses_pass_spot(uint32_t spot) {
    note_new_locks();
    locks_at_last_spot = locks_of(gs_self);
    last_spot = spot;
}

static struct gs_use_record *add(const struct gs_thread *thread, enum gs_use_kind kind) {
    static struct gs_use_record nowhere;
    struct gs_use_record *use =
        gs.channel->log_size < GS_TRACE_SIZE ? gs_log_add(GS_REC_USE, sizeof *use) : NULL;
    if (!use)
        return &nowhere;
    use->thread = thread->id;
    use->kind = kind;
    use->collecting = gs_python_of(thread)->collecting;
    use->count = thread->counts[GS_EV_BYTECODE];
    use->locks = locks_of(thread);
    return use;
}

/* Our own frames are on top of the program's. */
static gs_ref log_frames(const struct gs_thread *thread, bool without_top) {
    char frames[FRAMES_TEXT_LIMIT], *rest = frames;
    gs_python_frames(thread, frames, sizeof frames);
    while (*rest && strncmp(rest, gs.channel->packages, strlen(gs.channel->packages)) == 0)
        rest = strchr(rest, '\n') + 1;
    return log_once(without_top && *rest ? strchr(rest, '\n') + 1 : rest);
}

bool gs_uses_log_overrides(void) {
    static uint32_t logged;
    bool has_news = logged < gs.channel->made_count;
    for (; logged < gs.channel->made_count; logged++) {
        const struct gs_thread *thread = gs_thread_by_id(gs.channel->made[logged].thread);
        struct gs_use_record *use = thread ? add(thread, GS_USE_FORCED) : NULL;
        if (use) {
            use->key = logged;
            use->python = log_frames(thread, false);
        }
    }
    return has_news;
}

static void log_halt(const struct gs_thread *thread) {
    const struct gs_wait *wait = thread && thread->state == GS_BLOCKED ? thread->wait : NULL;
    const struct gs_hold *hold = wait ? gs_hold_find(wait->lock ? wait->lock : wait->object, thread) : NULL;
    if (hold && hold->owner != thread)
        add(thread, GS_USE_HALTED)->key = hold->owner_id;
}

void gs_uses_log_locks(const struct gs_thread *self) {
    static uint32_t previous;
    if (previous != self->id)
        log_halt(gs_thread_by_id(previous));
    previous = self->id;
    if (locks_of(self) != logged_locks)
        logged_locks = add(self, GS_USE_LOCKS)->locks;
}

/* record(kind, object, key, name, value, by_caller) */
static PyObject *record(PyObject *module, PyObject *arguments, void *unused, void *unused_too) {
    (void)module, (void)unused, (void)unused_too;
    int kind, by_caller;
    unsigned long long object, key;
    const char *name, *value;
    if (!py.PyArg_ParseTuple(arguments, "iKKssp", &kind, &object, &key, &name, &value, &by_caller))
        return NULL;
    last_use = add(gs_self, kind);
    note_new_locks();
    last_use->spot = last_spot;
    last_use->spot_before_lock = spot_before_lock;
    last_use->object = object;
    last_use->key = key;
    last_use->name = log_once(name);
    last_use->value = log_once(value);
    last_use->python = log_frames(gs_self, by_caller);
    return gs_none();
}

/* amend(value): what the thread's last use has written. */
static PyObject *amend(PyObject *module, PyObject *arguments, void *unused, void *unused_too) {
    (void)module, (void)unused, (void)unused_too;
    const char *value;
    if (!py.PyArg_ParseTuple(arguments, "s", &value))
        return NULL;
    if (last_use)
        last_use->value = log_once(value);
    return gs_none();
}

/* withdraw(): the thread's last use has not taken place yet, and will be recorded again. */
static PyObject *withdraw(PyObject *module, PyObject *arguments, void *unused, void *unused_too) {
    (void)module, (void)arguments, (void)unused, (void)unused_too;
    if (last_use)
        last_use->kind = GS_USE_LOCKS;
    return gs_none();
}

/* The program must not find that a module which it goes on to import is there already. */
static const char loader[] = "import sys\n"
                             "def load(folder, *functions):\n"
                             "    before = set(sys.modules), sys.dont_write_bytecode\n"
                             "    sys.path.insert(0, folder)\n"
                             "    sys.dont_write_bytecode = True\n"
                             "    try:\n"
                             "        from gilstress.shadow import Shadow\n"
                             "        return Shadow(*functions).follow\n"
                             "    finally:\n"
                             "        del sys.path[0]\n"
                             "        sys.dont_write_bytecode = before[1]\n"
                             "        for name in set(sys.modules) - before[0]:\n"
                             "            del sys.modules[name]\n";

PyObject *gs_uses_load(void) {
    static PyMethodDef functions[] = {{"record", record, METH_VARARGS, NULL},
                                      {"amend", amend, METH_VARARGS, NULL},
                                      {"withdraw", withdraw, METH_VARARGS, NULL}};
    PyObject *names = gs_execute(loader);
    return names ? py.PyObject_CallFunction(py.PyDict_GetItemString(names, "load"), "sNNN",
                                            gs.channel->packages,
                                            py.PyCFunction_NewEx(&functions[0], NULL, NULL),
                                            py.PyCFunction_NewEx(&functions[1], NULL, NULL),
                                            py.PyCFunction_NewEx(&functions[2], NULL, NULL))
                 : NULL;
}
