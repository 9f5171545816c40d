/* What the headers of glibc 2.28 lack. The wheel's runtime is built against those, and runs on every later
 * glibc too. So it must wrap functions that it cannot link to: GS_REAL_OR() finds them where they exist. */
#ifndef GS_BASE_OLD_GLIBC_H
#define GS_BASE_OLD_GLIBC_H

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/time.h>

/* System calls from number 424 on have the same number on every processor. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif
#ifndef GRND_INSECURE
#define GRND_INSECURE 4
#endif
#define GS_FUTEX_LOCK_PI2 13

#if __GLIBC_PREREQ(2, 31)
typedef void gs_time_zone;
#else
typedef struct timezone gs_time_zone;
#endif

#if !__GLIBC_PREREQ(2, 35)
int getcpu(unsigned *cpu, unsigned *node);
int execveat(int folder, const char *path, char *const *arguments, char *const *environment, int flags);
int epoll_pwait2(int fd, struct epoll_event *events, int capacity, const struct timespec *timeout,
                 const sigset_t *mask);

struct dl_find_object {
    unsigned long long dlfo_flags;
    void *dlfo_map_start, *dlfo_map_end;
    struct link_map *dlfo_link_map;
    void *dlfo_eh_frame;
    unsigned long long reserved[7];
};
int _dl_find_object(void *address, struct dl_find_object *result);
#endif

/* The address of each of these is NULL where glibc lacks it. */
#define GS_IF_PRESENT __attribute__((weak, visibility("default")))
GS_IF_PRESENT extern const ptrdiff_t __rseq_offset;
GS_IF_PRESENT extern const unsigned __rseq_size;
GS_IF_PRESENT int pthread_attr_getsigmask_np(const pthread_attr_t *attributes, sigset_t *mask);
GS_IF_PRESENT int pthread_attr_setsigmask_np(pthread_attr_t *attributes, const sigset_t *mask);

#endif
