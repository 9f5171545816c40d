/* A mutex or condition variable in memory that has been freed. glibc would hang on it, or do nothing. */
#include "runtime/detect/detect.h"

#include <string.h>

static void uses_lock(const void *object, const char *what) {
    uint64_t words[2], pattern = GS_PERTURB_WORD;
    /* free() keeps its own links in the first two words of a block, so look at the next two. */
    memcpy(words, (const char *)object + sizeof words, sizeof words);
    if (words[0] != pattern || words[1] != pattern)
        return;
    struct gs_failure_record *failure = gs_failure_begin(GS_FAIL_USE_AFTER_FREE);
    failure->subject = gs_log_text(what);
    failure->address = (uintptr_t)object;
    gs_fail(NULL);
}

const struct gs_detector gs_detector_freed_lock = {.uses_lock = uses_lock};
