/* The ways in which a program ends itself. Returning from main() passes none of them. */
#include "runtime/intercept/file_log.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void log_exit_of_child(int status) {
    struct gs_exit_record *record = gs.is_child ? gs_log_add(GS_REC_EXIT, sizeof *record) : NULL;
    struct stat errors = {0};
    if (record && !gs_parent_reads_stderr())
        gs_syscall(SYS_fstat, STDERR_FILENO, &errors);
    if (record)
        *record = (struct gs_exit_record){record->head, gs_self->id, status, errors.st_size};
}

static void note_exit(int status) {
    /* A child may have loaded libraries of its own, and is gone by the time that the run fails. */
    if (gs_known() && gs.is_child && gs.plan.file_log == GS_LOG_FILES_WITH_STACKS)
        gs_intercept_hooks.log_maps();
    if (!gs_known() || !status)
        return;
    log_exit_of_child(status);
    gs_intercept_hooks.exits_badly();
}

GS_EXPORT void exit(int status) {
    gs_before_exit();
    note_exit(status);
    GS_REAL(exit)(status);
    __builtin_unreachable();
}

GS_EXPORT void _exit(int status) {
    gs_file_point(); /* The end releases its locks and closes its pipes. */
    note_exit(status);
    if (gs_known() && gs_self->state == GS_RUNNING)
        gs_seat_announce_end();
    gs_exit_now(status);
}
