// expect: hang
// unstressed: yes
// options: --timeout 1
#include "check.h"

int main(void) {
    static atomic_bool never_set;
    while (!never_set)
        continue;
}
