// Threads that meet at a static's guard, and report through a condition variable and a future.
#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

static int slow_seven() {
    static int calls;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return 7 * ++calls;
}

static int seven() {
    static const int value = slow_seven();
    return value;
}

// Returns seven for each thread.
extern "C" int sum_on_threads(int count) {
    std::mutex mutex;
    std::condition_variable changed;
    int total = 0, reported = 0;

    std::vector<std::thread> threads(count);
    for (auto &thread : threads)
        thread = std::thread([&] {
            int value = seven();
            std::lock_guard<std::mutex> held(mutex);
            total += value;
            reported++;
            changed.notify_one();
        });
    auto sum = std::async(std::launch::async, [&] {
        std::unique_lock<std::mutex> held(mutex);
        return changed.wait_for(held, std::chrono::seconds(30), [&] { return reported == count; }) ? total
                                                                                                   : -1;
    });
    int result = sum.get();
    for (auto &thread : threads)
        thread.join();
    return result;
}
