// expect: deadlock
// unstressed: yes
#include "check.h"

int main(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    lock(&mutex);
    lock(&mutex);
}
