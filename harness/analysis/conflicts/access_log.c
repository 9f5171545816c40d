/* The program can scribble on the log, so each count and index in it is checked. */
#include "analysis/conflicts/access_log.h"

#include <string.h>

struct access_reader read_accesses(const struct gs_channel *channel) {
    const struct gs_access_log *log = &channel->accesses;
    if (!channel->tally.observed)
        return (struct access_reader){.log = log};
    uint64_t used = sizeof log->records + log->next;
    return (struct access_reader){
        .log = log,
        .count = used <= sizeof log->records ? used / sizeof *log->records : 0,
        .accessor_count = log->accessor_count < GS_MAX_ACCESSORS ? log->accessor_count : GS_MAX_ACCESSORS};
}

static void read_access(const struct gs_access_log *log, const struct gs_access_record *record,
                        struct access *access) {
    const struct gs_accessor *accessor = access->accessor = &log->accessors[record->accessor];
    access->kind = accessor->flags & GS_WRITES ? ACCESS_WRITE : ACCESS_READ;
    access->instruction = accessor->instruction;
    access->size = (uint64_t)accessor->size * (accessor->flags & GS_REPEATS ? record->repeats : 1);
    access->before = record->before;
    access->after = record->after;
}

static void read_anchor(struct access_reader *reader, const struct gs_access_record *record) {
    union gs_anchor anchor = {.word = record->address};
    reader->thread = record->detail;
    reader->anchor.count = anchor.count;
    reader->anchor.event = anchor.event;
    reader->anchor.place_class = anchor.place_class;
}

/* Returns false for a record that only prepares the next one. */
static bool read_mark(struct access_reader *reader, const struct gs_access_record *record,
                      struct access *access) {
    static const enum access_kind kinds[] = {
        [GS_ACCESS_ANCHOR] = ACCESS_RESUME,       [GS_ACCESS_LOCK] = ACCESS_LOCK,
        [GS_ACCESS_UNLOCK] = ACCESS_UNLOCK,       [GS_ACCESS_WAKE] = ACCESS_WAKE,
        [GS_ACCESS_ALLOCATE] = ACCESS_ALLOCATE,   [GS_ACCESS_FREE] = ACCESS_FREE,
        [GS_ACCESS_STOP] = ACCESS_STOP,           [GS_ACCESS_OUR_CALL] = ACCESS_OUR_CALL,
        [GS_ACCESS_EXCLUSIVE] = ACCESS_EXCLUSIVE, [GS_ACCESS_ALONE] = ACCESS_ALONE};
    if (record->accessor == GS_ACCESS_PLACE) {
        reader->anchor.overrides_made = record->address;
        reader->anchor.site = record->detail;
        return false;
    }
    if (record->accessor == GS_ACCESS_CALLER) {
        access->instruction = record->address;
        return false;
    }
    if (record->accessor >= sizeof kinds / sizeof *kinds)
        return false;
    access->kind = kinds[record->accessor];
    access->detail = record->detail;
    if (access->kind == ACCESS_RESUME)
        read_anchor(reader, record);
    else if (access->kind == ACCESS_ALLOCATE || access->kind == ACCESS_FREE)
        access->size = record->detail;
    else if (access->kind == ACCESS_STOP)
        access->instruction = record->address;
    return true;
}

bool next_access(struct access_reader *reader, struct access *access) {
    *access = (struct access){0};
    while (reader->position < reader->count) {
        const struct gs_access_record *record = &reader->log->records[reader->position++];
        if (record->accessor >= GS_FIRST_ACCESSOR && record->accessor < reader->accessor_count)
            read_access(reader->log, record, access);
        else if (!read_mark(reader, record, access))
            continue;
        access->address = record->address;
        access->thread = reader->thread;
        return true;
    }
    return false;
}

bool name_instruction(const struct gs_access_log *log, const struct gs_accessor *accessor,
                      struct gs_instruction *instruction) {
    if (accessor->library >= GS_MAX_LIBRARIES)
        return false;
    const struct gs_library *library = &log->libraries[accessor->library];
    *instruction = (struct gs_instruction){library->name, accessor->instruction - library->bias};
    return memchr(library->name.file, 0, sizeof library->name.file) &&
           memchr(library->name.build_id, 0, sizeof library->name.build_id) && instruction->offset;
}
