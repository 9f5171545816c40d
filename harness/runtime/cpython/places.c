/* How promising a place is for a preemption or a collection, from whose code it is in. */
#include "protocol/glibc.h"
#include "runtime/cpython/api.h"
#include "runtime/sched/decide.h"

#include <link.h>
#include <string.h>

#define RELEASE_DEPTH 16 /* native frames, our own included */
#define RELEASE_FRAMES 4 /* The caller of PyEval_SaveThread() is among so many above our wrapper. */

/* Cuts `frames` after the first one's file, and moves on to the next frame. */
static enum gs_place_class class_of_frame(char **frames) {
    char *file = *frames, *end = strchrnul(file, '\n');
    *frames = end + !!*end;
    *strchrnul(file, '\t') = 0;
    if (*file && gs_is_own_python_file(gs.channel, file))
        return GS_PLACE_OWN;
    bool plumbing = gs_is_our_python_file(file) || strcmp(basename(file), "threading.py") == 0;
    return plumbing ? GS_PLACE_PLUMBING : GS_PLACE_LIBRARY;
}

/* Of the standard library's modules only ctypes counts, since it calls the program's libraries. */
static bool is_foreign(uintptr_t address) {
    if (!address || gs_is_our_code(address) || gs_python_contains((const void *)address))
        return false;
    const char *library = gs_code_at(address).library;
    return strstr(library, "/_ctypes.") || !(gs_is_libc(library) || gs_is_standard_library(library));
}

static bool is_ours(const char *library) {
    return strstr(library, "/libgilstress") != NULL;
}

/* Whether Python, a program that embeds it, or a scenario has started the thread, and not a library. */
static bool is_programs_thread(const struct gs_thread *thread) {
    if (!thread->start)
        return false;
    const char *library = gs_code_at((uintptr_t)thread->start).library;
    return gs_python_contains((const void *)thread->start) || !*library || is_ours(library);
}

/* The system's libraries have a version after ".so", and extensions have none. */
static int is_extension(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    const char *path = library->dlpi_name, *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, ".so") == 0 && !gs_is_standard_library(path) && !is_ours(path);
}

/* Whether an extension lets go of the GIL here, or does something with threads by itself. With no GIL, a
 * thread can be inside any extension without passing a point there. */
static bool is_native_overlap(const struct gs_moment *moment) {
    if (py.free_threaded && dl_iterate_phdr(is_extension, NULL))
        return true;
    struct gs_native_frame frames[RELEASE_DEPTH];
    size_t depth = moment->event == GS_EV_GIL_RELEASE ? gs_unwind(frames, RELEASE_DEPTH) : 0, first = 0;
    while (first < depth && gs_is_our_code(frames[first].pc))
        first++;
    for (size_t i = first; i < depth && i < first + RELEASE_FRAMES; i++)
        if (is_foreign(frames[i].pc))
            return true;
    return !gs_python_of(moment->self)->holds_gil && is_foreign((uintptr_t)moment->caller);
}

enum gs_origin gs_python_origin_of(const struct gs_thread *self) {
    char text[1024], *frames = text;
    gs_python_innermost_frames(self, text, sizeof text, 1);
    if (class_of_frame(&frames) == GS_PLACE_OWN && *text != '<' && !strstr(text, "-packages/"))
        return GS_FROM_PROJECT;
    return strstr(text, "<frozen importlib") ? GS_FROM_IMPORTER : GS_FROM_ELSEWHERE;
}

enum gs_place_class gs_python_classify(const struct gs_moment *moment) {
    /* Run 1 asks once about each spot. */
    struct gs_profile *profile = &gs.channel->profile;
    if (gs.plan.calibrate && gs_thread_count > 1) {
        profile->has_native_overlap = profile->has_native_overlap || is_native_overlap(moment);
        profile->has_own_threads = profile->has_own_threads || is_programs_thread(moment->self);
    }
    enum gs_event event = moment->event;
    if (event != GS_EV_ALLOC && event != GS_EV_TICK && event != GS_EV_GIL_RELEASE &&
        event != GS_EV_GIL_TAKE) {
        /* The interpreter's own locks are poor places, since a tick or a release of the GIL is always near.
         */
        bool interpreter = moment->caller ? gs_python_contains(moment->caller)
                                          : event == GS_EV_LOCK || event == GS_EV_UNLOCK;
        return interpreter && !py.free_threaded ? GS_PLACE_PLUMBING : GS_PLACE_NATIVE;
    }
    char text[2048], *frames = text;
    gs_python_innermost_frames(moment->self, text, sizeof text, 2);
    enum gs_place_class innermost = class_of_frame(&frames);
    if (!moment->self->context_site)
        return innermost;
    enum gs_place_class caller = class_of_frame(&frames);
    return caller < innermost ? caller : innermost;
}
