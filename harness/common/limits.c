#include "common/limits.h"

#include "common/util.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#define KILOBYTE 1024 /* the unit in which bash states sizes */
/* Every system limits processes, by default to many thousands. Only a lower limit is a likely cause. */
#define USUAL_PROCESSES 4096

static const struct {
    int error, resource;
    char option;
    uint64_t unit, usual;
} causes[] = {
    {EMFILE, RLIMIT_NOFILE, 'n', 1, UINT64_MAX},
    {EFBIG, RLIMIT_FSIZE, 'f', KILOBYTE, UINT64_MAX},
    {ENOMEM, RLIMIT_AS, 'v', KILOBYTE, UINT64_MAX},
    {ENOMEM, RLIMIT_DATA, 'd', KILOBYTE, UINT64_MAX},
    {EAGAIN, RLIMIT_NPROC, 'u', 1, USUAL_PROCESSES},
    /* A thread whose stack does not fit fails with EAGAIN too. */
    {EAGAIN, RLIMIT_AS, 'v', KILOBYTE, UINT64_MAX},
    {EAGAIN, RLIMIT_DATA, 'd', KILOBYTE, UINT64_MAX},
};

uint64_t soft_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX : limit.rlim_cur;
}

struct limit_remark limits_behind(int error) {
    struct limit_remark remark = {""};
    for (size_t i = 0; i < LENGTH(causes); i++) {
        uint64_t limit = soft_limit(causes[i].resource);
        size_t used = strlen(remark.text);
        if (causes[i].error == error && limit < causes[i].usual)
            snprintf(remark.text + used, sizeof remark.text - used, " (ulimit -%c is %lu%s)",
                     causes[i].option, limit / causes[i].unit, causes[i].unit == KILOBYTE ? " kB" : "");
    }
    return remark;
}
