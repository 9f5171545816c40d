/* Appends records to the channel's log. Any thread of any controlled process may, at any time. */
#include "runtime/base/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_WARNINGS 16 /* warnings and notes together, of one process in one run */

static uint64_t warned[MAX_WARNINGS];
static _Atomic unsigned warned_count;

/* Between taking room for a record and writing its head, the log has a gap that no reader can cross. */
static GS_THREAD_LOCAL volatile unsigned gaps;
static GS_THREAD_LOCAL volatile bool owes_nudge;

static void *append(enum gs_record_type type, size_t size) {
    uint32_t offset = gs.channel->log_size;
    do {
        if (offset + size > GS_LOG_SIZE)
            return NULL;
    } while (!atomic_compare_exchange_weak(&gs.channel->log_size, &offset, offset + size));
    struct gs_record *record = memset(gs.channel->log + offset, 0, size);
    *record = (struct gs_record){size, type, gs.process - gs.channel->processes};
    return record;
}

void *gs_log_add(enum gs_record_type type, size_t size) {
    gaps++;
    atomic_signal_fence(memory_order_seq_cst);
    void *record = append(type, (size + 7) & ~(size_t)7);
    atomic_signal_fence(memory_order_seq_cst);
    if (!--gaps && owes_nudge) {
        owes_nudge = false;
        gs_syscall(SYS_tkill, gs_syscall(SYS_gettid), GS_NUDGE_SIGNAL);
    }
    return record;
}

bool gs_log_puts_off_nudge(void) {
    if (gaps)
        owes_nudge = true;
    return gaps > 0;
}

gs_ref gs_log_ref(const void *record) {
    return record ? (const unsigned char *)record - gs.channel->log : 0;
}

gs_ref gs_log_text(const char *text) {
    if (!text || !*text)
        return 0;
    size_t size = strlen(text) + 1;
    struct gs_text_record *record = gs_log_add(GS_REC_TEXT, sizeof *record + size);
    if (record)
        memcpy(record->text, text, size);
    return gs_log_ref(record);
}

/* Logs the text, unless this process has said it already or has said too much. */
static gs_ref say_once(const char *format, va_list arguments) {
    char text[1024];
    /* What a program does while it unwinds follows from its failure, or from our Ctrl-C. */
    if (gs.channel->unwinding)
        return 0;
    vsnprintf(text, sizeof text, format, arguments);
    uint64_t hash = gs_hash_text(text);
    for (size_t i = 0; i < MAX_WARNINGS; i++)
        if (warned[i] == hash)
            return 0;
    unsigned slot = warned_count++;
    if (slot >= MAX_WARNINGS)
        return 0;
    warned[slot] = hash;
    return gs_log_text(text);
}

struct gs_warning_record *gs_warn(enum gs_warning_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gs_ref text = say_once(format, arguments);
    va_end(arguments);
    struct gs_warning_record *record = text ? gs_log_add(GS_REC_WARNING, sizeof *record) : NULL;
    if (record)
        *record = (struct gs_warning_record){.head = record->head, .kind = kind, .text = text};
    return record;
}

void gs_note(enum gs_note_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    gs_ref text = say_once(format, arguments);
    va_end(arguments);
    struct gs_note_record *record = text ? gs_log_add(GS_REC_NOTE, sizeof *record) : NULL;
    if (record)
        *record = (struct gs_note_record){record->head, kind, text};
}

void gs_log_begin_run(void) {
    warned_count = 0;
    memset(warned, 0, sizeof warned);
}
