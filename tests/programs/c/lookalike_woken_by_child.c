// expect: clean
// runs: 20
// Every thread of the parent is blocked, but another process will post.
#include "check.h"
#include <sys/mman.h>
#include <sys/wait.h>

int main(void) {
    sem_t *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    OK(sem_init(shared, 1, 0));
    pid_t child = fork();
    if (child == 0) {
        OK(usleep(5000));
        _exit(sem_post(shared));
    }
    OK(sem_wait(shared));
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}
