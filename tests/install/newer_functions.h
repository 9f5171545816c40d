/* What the test programs use of later releases of glibc. On 2.28, the runtime's wrappers stand in for it. */
#include <sys/syscall.h>

struct timespec;
int execveat(int, const char *, char *const *, char *const *, int);
int pthread_cond_clockwait(void *, void *, int, const struct timespec *);
int pthread_mutex_clocklock(void *, int, const struct timespec *);
int sem_clockwait(void *, int, const struct timespec *);
#define gettid() ((int)syscall(SYS_gettid))
#define tgkill(process, thread, signal) ((int)syscall(SYS_tgkill, process, thread, signal))
#define SYS_epoll_pwait2 441
