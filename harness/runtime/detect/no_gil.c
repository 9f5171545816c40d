/* Python's allocator, entered by a thread that does not hold the GIL. */
#include "runtime/cpython/python.h"
#include "runtime/detect/detect.h"

/* Both our record and CPython's own must say so: a subinterpreter may have a GIL that we do not follow. */
bool gs_lacks_gil(struct gs_thread *self) {
    return !gs_python_of(self)->holds_gil && gs_python_says_no_gil();
}

static void allocates_without_gil(struct gs_thread *self, const char *operation, const void *block) {
    if (!gs_lacks_gil(self))
        return;
    struct gs_failure_record *failure = gs_failure_begin(GS_FAIL_NO_GIL);
    failure->message = gs_log_text(operation);
    failure->subject = gs_log_text(block ? gs_type_name_in(block) : NULL);
    failure->other_thread = gs_gil.holder ? gs_gil.holder->id : 0;
    failure->address = (uintptr_t)block;
    failure->lacks_gil = true;
    gs_fail(NULL);
}

const struct gs_detector gs_detector_no_gil = {.allocates_without_gil = allocates_without_gil};
