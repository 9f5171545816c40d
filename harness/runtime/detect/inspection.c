/* Ends a run at a stop, and logs what a report needs in order to describe the access that comes next. */
#include "runtime/detect/detect.h"

void gs_inspect(const ucontext_t *context, const void *memory) {
    size_t offset = 0;
    gs_capture(context);
    const char *type = gs_type_name_around(memory, &offset);
    gs_ref text = type ? gs_log_text(type) : 0;
    struct gs_inspection_record *record = gs_log_add(GS_REC_INSPECTION, sizeof *record);
    if (record)
        *record = (struct gs_inspection_record){record->head, gs_self->id, text, (uintptr_t)memory, offset};
    gs_exit_now(0);
}
