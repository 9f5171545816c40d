// A lost update that fails in one way in a fork of the snapshot, and not at all in a new process, as a spoilt
// heap may. With a file as the argument, it does so only once, and from then on aborts in every process.
#include "../c/check.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static volatile long counter;

static void *count(UNUSED void *argument) {
    counter += 1;
    return NULL;
}

int main(UNUSED int count_of_words, char **words) {
    const char *mark = words[1];
    pid_t before_snapshot = getpid();
    pthread_t first = spawn(count, NULL), second = spawn(count, NULL);
    join(first);
    join(second);
    if (counter == 2)
        return 0;
    if (mark && open(mark, O_CREAT | O_EXCL | O_WRONLY, 0600) < 0)
        abort();
    if (getpid() != before_snapshot)
        raise(SIGSEGV);
}
