#include "analysis/story/file_story.h"

#include "analysis/story/story.h"

#include <stdlib.h>
#include <string.h>

/* A database package does all its work in one function, so the innermost frame alone says little. It is
 * followed by the frame through which its package was entered. */
static char *place_of_access(const struct stack *stack) {
    const struct frame *own = own_frame(&stack->python), *entry = own;
    if (!own)
        return describe_place(stack);
    const char *package = strstr(own->file, "-packages/");
    size_t length = package ? strchrnul(strchr(package, '/') + 1, '/') + 1 - own->file : 0;
    for (const struct frame *frame = own; package && frame < stack->python.items + stack->python.count;
         frame++) {
        if (strncmp(frame->file, own->file, length) == 0)
            entry = frame;
        else if (frame->own && *frame->file != '<')
            break;
    }
    char *place = describe_frame(own);
    AUTO_FREE char *outer = entry != own ? describe_frame(entry) : NULL;
    if (outer)
        extend(&place, " < %s", outer);
    return place;
}

static struct access_view view_of(struct failed_run *run, const struct file_access *access) {
    struct access_view view = {.kind = changes_file(access) ? VIEW_WRITE : VIEW_READ,
                               .thread = thread_name(run, thread_of_access(access)),
                               .stack = stack_of_ref(run->symbols, access->record.stack)};
    view.where = place_of_access(&view.stack);
    return view;
}

/* The thread's access to the same file on the far side of its stall: its last before `other` if
 * `own` comes after that, or else its first change after `other`, or its first access. NULL if there is none.
 */
static const struct file_access *across_stall(const struct file_accesses *accesses,
                                              const struct file_access *own,
                                              const struct file_access *other) {
    const struct file_access *found = NULL;
    bool later = own < other;
    for (const struct file_access *access = later ? other : accesses->items;
         access < (later ? accesses->items + accesses->count : other); access++)
        if (access->file == own->file && thread_of_access(access) == thread_of_access(own) &&
            !(later && found && (changes_file(found) || !changes_file(access))))
            found = access;
    return found;
}

static char *tell_gap(struct failed_run *run, const struct file_access *first,
                      const struct file_access *second, const char *name) {
    struct access_view views[] = {view_of(run, first), view_of(run, second)};
    char *text = format("%s %s `%s` at %s, and then %s it at %s", views[0].thread, file_verb(first), name,
                        views[0].where, file_verb(second), views[1].where);
    conflict_view_free(&(struct conflict_view){.accesses = {views[0], views[1]}});
    return text;
}

char *add_file_conflict(struct finding *finding, const struct gs_channel *channel,
                        const struct file_accesses *accesses, const struct file_access *own,
                        const struct file_access *other, bool verified) {
    struct failed_run run = {.channel = channel, .symbols = symbols_open(channel, false)};
    struct conflict_view *conflict = APPEND(finding->conflicts, finding->conflict_count);
    const struct file_access *first = own < other ? own : other, *second = own < other ? other : own;
    *conflict = (struct conflict_view){.what = printable(log_text(channel, own->record.path)),
                                       .verified = verified,
                                       .accesses = {view_of(&run, first), view_of(&run, second)}};
    const struct access_view *views = conflict->accesses, *between = &views[own < other];
    const struct file_access *far = across_stall(accesses, own, other);
    const char *name = base_name(conflict->what);
    AUTO_FREE char *gap = !far        ? NULL
                          : far < own ? tell_gap(&run, far, own, name)
                                      : tell_gap(&run, own, far, name);
    symbols_close(run.symbols);
    if (gap)
        return format("%s. In between, %s %s it at %s.", gap, between->thread, file_verb(other),
                      between->where);
    return format("%s %s `%s` at %s before %s %s it at %s, and nothing makes the one wait for the other.",
                  views[0].thread, file_verb(first), name, views[0].where, views[1].thread, file_verb(second),
                  views[1].where);
}
