#include "runtime/intercept/stamps.h"

#include <fcntl.h>
#include <sys/stat.h>

#define MAX_FILES 16384 /* past it, stamps come from the record of the clocks alone */
#define MAX_PROBES 16   /* entries that are tried for one file */
/* A stamp that is estimated must not be later than a reading of the clock just before the stat(). The
 * kernel's own stamps lag by up to this much, or more. */
#define STAMP_LAG GS_MILLISECOND
#define MAX_UNSETTLED \
    8 /* descriptors whose writes are still to be noted; few programs write to more at a time */

/* What the kernel's stamps of one file read as. */
static struct file {
    uint64_t device, inode;
    uint64_t real[GS_STAMP_COUNT], shown[GS_STAMP_COUNT];
} files[MAX_FILES];

static struct { uint64_t real, shown; } latest; /* the latest change that a wrapper has noted */

static struct write {
    int fd;
    uint64_t time; /* on the virtual wall clock; 0 for a free entry */
} unsettled[MAX_UNSETTLED];

static struct file *entry_for(const struct gs_stamps *stamps) {
    uint64_t hash = gs_mix(stamps->device, stamps->inode);
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        struct file *file = &files[(hash + probe) % MAX_FILES];
        if (!file->inode)
            *file = (struct file){.device = stamps->device, .inode = stamps->inode};
        if (file->device == stamps->device && file->inode == stamps->inode)
            return file;
    }
    return NULL;
}

static void remember(struct file *file, const struct gs_stamps *stamps, enum gs_stamp which, uint64_t shown) {
    file->real[which] = gs_nanoseconds(&stamps->times[which]);
    file->shown[which] = shown;
}

static struct file *look_up(int folder, const char *path, int flags, struct gs_stamps *stamps) {
    struct stat status;
    if (gs_syscall(SYS_newfstatat, folder, path, &status, flags) != 0 ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode)))
        return NULL;
    *stamps =
        (struct gs_stamps){status.st_dev, status.st_ino, {status.st_atim, status.st_mtim, status.st_ctim}};
    return entry_for(stamps);
}

static void note_contents(int folder, const char *path, int flags, uint64_t time) {
    struct gs_stamps stamps;
    struct file *file = look_up(folder, path, flags, &stamps);
    if (!file)
        return;
    remember(file, &stamps, GS_MODIFIED, time);
    remember(file, &stamps, GS_CHANGED, time);
    if (time > latest.shown) {
        latest.real = file->real[GS_MODIFIED];
        latest.shown = time;
    }
    /* That is a new file, whose inode an older one may have had. */
    if (gs_nanoseconds(&stamps.times[GS_ACCESSED]) == file->real[GS_MODIFIED]) {
        remember(file, &stamps, GS_ACCESSED, time);
        file->real[GS_BORN] = 0;
    }
}

static void settle(struct write *write) {
    if (write->time)
        note_contents(write->fd, "", AT_EMPTY_PATH, write->time);
    write->time = 0;
}

static void settle_all(void) {
    for (size_t i = 0; i < MAX_UNSETTLED; i++)
        settle(&unsettled[i]);
}

void gs_stamps_note_write(int fd) {
    struct write *oldest = unsettled;
    for (struct write *write = unsettled; write < unsettled + MAX_UNSETTLED; write++) {
        if (write->time && write->fd == fd) {
            write->time = gs_clock_peek(CLOCK_REALTIME);
            return;
        }
        oldest = write->time < oldest->time ? write : oldest;
    }
    settle(oldest);
    *oldest = (struct write){fd, gs_clock_peek(CLOCK_REALTIME)};
}

void gs_stamps_note_close(int fd) {
    for (size_t i = 0; i < MAX_UNSETTLED; i++)
        if (unsettled[i].fd == fd)
            settle(&unsettled[i]);
}

void gs_stamps_note_change(int folder, const char *path, int flags, const struct timespec *given) {
    uint64_t now = gs_clock_peek(CLOCK_REALTIME);
    struct gs_stamps stamps;
    settle_all();
    if (!given)
        note_contents(folder, path, flags, now);
    struct file *file = given ? look_up(folder, path, flags, &stamps) : NULL;
    if (!file)
        return;
    remember(file, &stamps, GS_CHANGED, now);
    for (enum gs_stamp which = GS_ACCESSED; which <= GS_MODIFIED; which++)
        if (given[which].tv_nsec != UTIME_OMIT)
            remember(file, &stamps, which,
                     given[which].tv_nsec == UTIME_NOW ? now : gs_nanoseconds(&stamps.times[which]));
}

/* A whole second, or a time to come, was chosen by some process and not read from the kernel's clock. */
static uint64_t estimate(uint64_t real) {
    if (real % GS_SECOND == 0 || real > gs_real_wall_time())
        return real;
    uint64_t shown = gs_wall_time_at(real) - STAMP_LAG;
    return real >= latest.real && shown < latest.shown ? latest.shown : shown;
}

static uint64_t shown_for(struct file *file, const struct gs_stamps *stamps, enum gs_stamp which) {
    uint64_t real = gs_nanoseconds(&stamps->times[which]);
    if (!file)
        return estimate(real);
    if (file->real[which] == real)
        return file->shown[which];
    uint64_t shown = 0;
    for (enum gs_stamp other = 0; other < GS_STAMP_COUNT && !shown; other++)
        shown = file->real[other] == real ? file->shown[other] : 0;
    shown = shown ? shown : estimate(real);
    /* A program that watches for changes must see this one, though no virtual time may have passed. */
    remember(file, stamps, which, shown == file->shown[which] ? shown + GS_MICROSECOND : shown);
    return file->shown[which];
}

void gs_stamps_translate(struct gs_stamps *stamps) {
    struct file *file = NULL;
    for (enum gs_stamp which = 0; which < GS_STAMP_COUNT; which++) {
        if (gs_nanoseconds(&stamps->times[which]) <= gs.channel->began)
            continue;
        if (!file) {
            settle_all();
            file = entry_for(stamps);
        }
        uint64_t shown = shown_for(file, stamps, which);
        if (shown != gs_nanoseconds(&stamps->times[which]))
            stamps->times[which] = gs_timespec(shown);
    }
}
