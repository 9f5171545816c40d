// expect: clean
// exact: yes
// An exception may pass through a wrapper. The next caller then gets to initialise.
#include <cassert>
#include <mutex>
#include <thread>

static std::once_flag once;
static int tries;

static void initialise_or_give_up() {
    try {
        std::call_once(once, [] {
            if (++tries == 1)
                throw tries;
        });
    } catch (int) {
    }
}

int main() {
    std::thread other(initialise_or_give_up);
    initialise_or_give_up();
    other.join();
    assert(tries == 2);
}
