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
    char *text = format(
        "%s %s `%s` at %s, and then %s it at %s", views[0].thread, file_verb(first), name, views[0].where,
        first->record.operation == second->record.operation ? "comes back to" : file_verb(second),
        views[1].where);
    conflict_view_free(&(struct conflict_view){.accesses = {views[0], views[1]}});
    return text;
}

/* What the other thread did after `start`. If that left the file half made, a read of it matters too. */
static char *tell_between(struct failed_run *run, const struct file_access *start,
                          const struct file_access *other, const char *name) {
    const struct file_access *read = NULL;
    for (const struct file_access *access = start; access < other && changes_file(start); access++)
        if (access->file == other->file && thread_of_access(access) == thread_of_access(other) &&
            access->record.operation == GS_FILE_READ && access->record.call != other->record.call)
            read = access;
    if (read && read->file == start->file)
        return tell_gap(run, read, other, name);
    struct access_view view = view_of(run, other);
    AUTO_FREE char *path = path_of_access(run->channel, other);
    char *text = strcmp(base_name(path), name) == 0
                     ? format("%s %s it at %s", view.thread, file_verb(other), view.where)
                     : format("%s %s `%s` at %s", view.thread, file_verb(other), base_name(path), view.where);
    conflict_view_free(&(struct conflict_view){.accesses = {view}});
    return text;
}

char *add_file_conflict(struct finding *finding, const struct gs_channel *channel,
                        const struct file_accesses *accesses, const struct file_access *own,
                        const struct file_access *other, bool verified) {
    struct failed_run run = {.channel = channel, .symbols = symbols_open(channel, false)};
    const struct file_access *far = across_stall(accesses, own, other);
    /* If the accesses around the stall are all in one call of a database, they are only its own locks and
     * pages. A stale look across calls then says more. */
    bool is_telling = far && far->record.call != own->record.call &&
                      changes_file(other) + changes_file(own) + changes_file(far) > 1;
    struct stale_look stale = is_telling ? (struct stale_look){0} : stale_look_around(accesses, own, other);
    if (stale.look) {
        own = stale.look;
        other = stale.change;
        far = stale.use;
    }
    const struct file_access *first = own < other ? own : other, *second = own < other ? other : own;
    AUTO_FREE char *path = path_of_access(channel, own), *other_path = path_of_access(channel, other);
    struct conflict_view *conflict = APPEND(finding->conflicts, finding->conflict_count);
    *conflict = (struct conflict_view){.what = printable(path),
                                       .verified = verified,
                                       .accesses = {view_of(&run, first), view_of(&run, second)}};
    const struct access_view *views = conflict->accesses;
    const char *name = base_name(conflict->what);
    const struct file_access *start = far && far < own ? far : own;
    AUTO_FREE char *gap = far ? tell_gap(&run, start, start == own ? far : own, name) : NULL;
    AUTO_FREE char *between = far ? tell_between(&run, start, other, name) : NULL;
    symbols_close(run.symbols);
    if (gap)
        return format("%s. In between, %s.", gap, between);
    return format("%s %s `%s` at %s before %s %s `%s` at %s, and nothing makes the one wait for the other.",
                  views[0].thread, file_verb(first), base_name(first == own ? path : other_path),
                  views[0].where, views[1].thread, file_verb(second),
                  base_name(first == own ? other_path : path), views[1].where);
}
