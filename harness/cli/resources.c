/* Fits a search to what the machine allows, and keeps the machine's limits from passing for bugs. */
#include "cli/cli.h"
#include "common/limits.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#define KILOBYTE 1024ul
#define MEGABYTE (KILOBYTE * KILOBYTE)

/* Each job has a worker for each kind of run. These others shrink, trace and confirm a failure. */
#define SPARE_WORKERS 3
/* A worker holds its channel, the runtime, the program's two outputs, and the pipe to its reaper. */
#define WORKER_DESCRIPTORS 5
/* A job also claims a processor, reads a folder and a file in /proc, and may have two links to libFuzzer. */
#define JOB_DESCRIPTORS (RUN_KINDS * WORKER_DESCRIPTORS + 5ul)
/* Reading symbols and writing reports take a few more. */
#define SPARE_DESCRIPTORS (SPARE_WORKERS * WORKER_DESCRIPTORS + 8ul)
/* A job maps its workers' channels, and its thread has a stack of 8 MB and an arena of 64 MB. */
#define JOB_ADDRESSES (RUN_KINDS * sizeof(struct gs_channel) + 72 * MEGABYTE)
/* Our own code and heap, and the files whose symbols we read, get 128 MB. */
#define SPARE_ADDRESSES (SPARE_WORKERS * sizeof(struct gs_channel) + 128 * MEGABYTE)
/* A run's temporary files are gone when we look, so a disk with less than this free counts as full. */
#define NEARLY_FULL (256 * MEGABYTE)

struct need {
    int resource;
    char option; /* of ulimit */
    uint64_t unit, fixed, per_job;
    const char *what;
};

static uint64_t open_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    uint64_t count = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        count += *entry->d_name != '.' && strtol(entry->d_name, NULL, 10) != dirfd(folder);
    if (folder)
        closedir(folder);
    return count;
}

static void fit_to(const struct need *need, struct options *options) {
    unsigned *jobs = &options->search.jobs;
    uint64_t limit = soft_limit(need->resource);
    while (!options->jobs_given && *jobs > 1 && need->fixed + *jobs * need->per_job > limit)
        --*jobs;
    uint64_t needed = need->fixed + *jobs * need->per_job;
    if (needed <= limit)
        return;
    bool fewer_would_fit = need->fixed + need->per_job <= limit;
    AUTO_FREE char *who = fewer_would_fit ? format("--jobs %u", *jobs) : copy_text("a search");
    AUTO_FREE char *otherwise = fewer_would_fit
                                    ? format(", or use --jobs %lu", (limit - need->fixed) / need->per_job)
                                    : copy_text("");
    die(EXIT_CANNOT_TEST, "ulimit -%c is %lu, and %s needs %lu %s. Raise the limit%s", need->option,
        limit / need->unit, who, (needed + need->unit - 1) / need->unit, need->what, otherwise);
}

void fit_to_limits(struct options *options) {
    const struct need needs[] = {
        {RLIMIT_FSIZE, 'f', KILOBYTE, sizeof(struct gs_channel), 0,
         "kB for the file in memory that it shares with the program"},
        {RLIMIT_NOFILE, 'n', 1, open_descriptors() + SPARE_DESCRIPTORS, JOB_DESCRIPTORS, "open files"},
        {RLIMIT_AS, 'v', KILOBYTE, SPARE_ADDRESSES, JOB_ADDRESSES,
         "kB of address space, little of which is used"},
    };
    if (!options->jobs_given) {
        unsigned cores = processor_count(), quota = processors_in_quota("/proc/self");
        unsigned usable = cores < quota ? cores : quota;
        options->search.jobs = usable < MOST_JOBS ? usable : MOST_JOBS;
    }
    for (size_t i = 0; i < LENGTH(needs); i++)
        fit_to(&needs[i], options);
}

static char *describe_full_disk(void) {
    const char *temporary = getenv("TMPDIR");
    const char *folders[] = {temporary && *temporary ? temporary : "/tmp", "."};
    for (size_t i = 0; i < LENGTH(folders); i++) {
        struct statvfs disk;
        if (statvfs(folders[i], &disk) == 0 && disk.f_blocks &&
            (disk.f_bavail * disk.f_frsize < NEARLY_FULL || (disk.f_files && !disk.f_favail)))
            return format("a full disk (that of '%s' has %lu kB free)", folders[i],
                          disk.f_bavail * disk.f_frsize / KILOBYTE);
    }
    return NULL;
}

/* The limit that these words of a program complain of, if such a limit is in force; else NULL. Our jobs and
 * our runtime use up processes, addresses and disk that the program would have had to itself. They take none
 * of its descriptors, so running out of those stays its own failure. */
static char *limit_named_by(const char *words) {
    static const struct {
        const char *words;
        int error;
    } complaints[] = {
        {"MemoryError", ENOMEM},
        {"Cannot allocate memory", ENOMEM},
        {"std::bad_alloc", ENOMEM},
        {"failed to map segment", ENOMEM},
        {"the runtime cannot reserve", ENOMEM},
        {"cannot fork a run", EAGAIN},
        {"can't start new thread", EAGAIN},
        {"Resource temporarily unavailable", EAGAIN},
        {"File too large", EFBIG},
        {"SIGXFSZ", EFBIG},
    };
    if (strstr(words, "No space left on device"))
        return describe_full_disk();
    for (size_t i = 0; i < LENGTH(complaints); i++) {
        struct limit_remark remark = limits_behind(complaints[i].error);
        if (*remark.text && strstr(words, complaints[i].words))
            return format("a limit%s", remark.text);
    }
    return NULL;
}

void blame_limits(struct target_result *target) {
    AUTO_FREE char *refused_by = target->skipped.message ? limit_named_by(target->skipped.message) : NULL;
    /* If the reaper could not start the program, what it printed says more than our guess at the reason. */
    const char *from_reaper = refused_by ? strstr(target->skipped.message, "gilstress-reaper: ") : NULL;
    if (refused_by)
        refuse(&target->skipped, EXIT_CANNOT_TEST, "it ran into %s: %s", refused_by,
               from_reaper ? from_reaper : target->skipped.message);
    AUTO_FREE char *obstacle = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < target->finding_count; i++) {
        struct finding *finding = &target->findings[i];
        AUTO_FREE char *summary = finding_summary(finding);
        AUTO_FREE char *limit = finding->ignored ? NULL : limit_named_by(summary);
        if (limit && !obstacle)
            obstacle = format("run %lu ran into %s: %s", finding->first_run, limit, summary);
        if (limit)
            finding_free(finding);
        else
            target->findings[kept++] = *finding;
    }
    target->finding_count = kept;
    if (obstacle && target_failed(target, false))
        add_note(target, GS_NOTE_OTHER, "Not counted as a failure: %s", obstacle);
    else if (obstacle)
        refuse(&target->skipped, EXIT_CANNOT_TEST, "%s", obstacle);
}
