/* The cause of an object's second destruction, or of its use after it was freed, where threads run without a
 * GIL. Which of two mistakes it was does not show in the log, so the cause names both. */
#include "analysis/failures/failures.h"

#include <stdlib.h>

const char *advice_without_gil(const struct failed_run *run) {
    bool has_no_gil = run->channel->free_threaded && !(run->dump && run->dump->holds_gil);
    if (!has_no_gil || run->channel->tally.threads < 2)
        return NULL;
    return "With no GIL, that can happen between reading a shared pointer and Py_INCREF, or when two threads "
           "replace one pointer and both release its old value. Guard the pointer with a critical section or "
           "a PyMutex, and take items of shared containers with calls that return a new reference, such as "
           "PyList_GetItemRef.";
}

char *cause_without_gil(struct failed_run *run) {
    const struct gs_failure_record *failure = run->failure;
    const char *advice = advice_without_gil(run);
    if (!advice || !failure->other_thread || failure->other_thread == failure->thread)
        return NULL;
    AUTO_FREE char *releaser = thread_name(run, failure->other_thread);
    AUTO_FREE char *user = thread_name(run, failure->thread);
    show_thread(run, failure->other_thread);
    return format("%s released the object's last counted reference while %s still had a pointer to it. %s",
                  releaser, user, advice);
}
