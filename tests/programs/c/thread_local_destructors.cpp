// expect: clean
// A thread_local's destructor may block, after its thread's function has returned.
#include <cstdlib>
#include <mutex>
#include <thread>

static std::mutex mutex;
static int total;

struct Tally {
    int count = 0;
    ~Tally() {
        std::lock_guard<std::mutex> held(mutex);
        int seen = total;
        std::this_thread::yield();
        total = seen + count;
    }
};

static void work() {
    thread_local Tally tally;
    tally.count++;
}

int main() {
    std::thread threads[] = {std::thread(work), std::thread(work), std::thread(work)};
    for (auto &thread : threads)
        thread.join();
    return total == 3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
