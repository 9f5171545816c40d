/* The quota of processor time that a container or a service manager has given us. Declared in limits.h.
 *
 * /proc/self/cgroup says where we are in each hierarchy of cgroups, and /proc/self/mountinfo says which part
 * of each hierarchy is mounted where. A quota on any ancestor binds us too. */
#include "common/files.h"
#include "common/limits.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum version { CGROUP_V1, CGROUP_V2 };
enum { MOUNT_ROOT_FIELD = 3 }; /* of a line of mountinfo, from 0; the mount point follows it */

static char *read_in(const char *folder, const char *name) {
    AUTO_FREE char *path = format("%s/%s", folder, name);
    return read_text_file(path);
}

static bool lists_cpu(const char *names) {
    AUTO_FREE char *padded = format(",%s,", names);
    return strstr(padded, ",cpu,") != NULL;
}

/* Version 2 has "QUOTA PERIOD" in one file, and "max" for no quota. Version 1 has two files, and -1. */
static unsigned quota_of(const char *folder, enum version version) {
    AUTO_FREE char *first = read_in(folder, version == CGROUP_V2 ? "cpu.max" : "cpu.cfs_quota_us");
    AUTO_FREE char *second = version == CGROUP_V2 ? NULL : read_in(folder, "cpu.cfs_period_us");
    if (!first)
        return UINT_MAX;
    char *rest;
    long long quota = strtoll(first, &rest, 10), period = strtoll(second ? second : rest, NULL, 10);
    if (quota <= 0 || period <= 0 || quota / period >= UINT_MAX)
        return UINT_MAX;
    return (unsigned)(quota / period) + (quota % period != 0);
}

/* Each line is "NUMBER:CONTROLLERS:PATH", and that of version 2 names no controller. */
static char *own_cgroup(const char *process, enum version version) {
    AUTO_FREE char *lines = read_in(process, "cgroup");
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (version == CGROUP_V2 ? !*controllers : lists_cpu(controllers)))
            return copy_text(line);
    }
    return NULL;
}

static unsigned quota_in_mount(const char *process, enum version version, const char *root,
                               const char *point) {
    AUTO_FREE char *own = own_cgroup(process, version);
    const char *below_root = own ? path_below(own, root) : NULL;
    if (!below_root)
        return UINT_MAX;
    AUTO_FREE char *folder = format("%s/%s", point, below_root);
    unsigned least = UINT_MAX;
    for (char *slash; (slash = strrchr(folder, '/')) && strlen(folder) >= strlen(point); *slash = 0) {
        unsigned quota = quota_of(folder, version);
        least = quota < least ? quota : least;
    }
    return least;
}

unsigned processors_in_quota(const char *process) {
    AUTO_FREE char *mounts = read_in(process, "mountinfo");
    unsigned least = UINT_MAX;
    for (char *rest = mounts, *line; (line = strsep(&rest, "\n"));) {
        const char *type = strstr(line, " - "), *options = strrchr(line, ' ');
        bool is_v2 = type && starts_with(type, " - cgroup2 ");
        if (!is_v2 && !(type && starts_with(type, " - cgroup ") && lists_cpu(options + 1)))
            continue;
        for (int field = 0; field < MOUNT_ROOT_FIELD; field++)
            strsep(&line, " ");
        const char *root = strsep(&line, " "), *point = strsep(&line, " ");
        unsigned quota =
            point ? quota_in_mount(process, is_v2 ? CGROUP_V2 : CGROUP_V1, root, point) : UINT_MAX;
        least = quota < least ? quota : least;
    }
    return least;
}
