// A model of MXNet's queue of custom operators: Python pushes tasks, and one worker runs them.
//
// Both callbacks of a task are ctypes functions, so calling either takes the GIL. engine_push() is called
// with the GIL held and takes the queue's mutex, so no callback may run while that mutex is held.

#include <condition_variable>
#include <memory>
#include <mutex>
#include <queue>
#include <thread>

using Callback = void (*)(long key);

// One call of an operator written in Python. Python keeps the operator under `key` until it is released.
class Task {
  public:
    Task(Callback forward, Callback release, long key) : forward_(forward), release_(release), key_(key) {}
    Task(const Task &) = delete;
    Task &operator=(const Task &) = delete;

    ~Task() {
        release_(key_);
    }

    void run() const {
        forward_(key_);
    }

  private:
    Callback forward_;
    Callback release_;
    long key_;
};

class Engine {
  public:
    Engine() : worker_(&Engine::work, this) {}

    // Finishes the queued tasks. The caller must not hold the GIL, which they need.
    ~Engine() {
        {
            std::lock_guard<std::mutex> lock(mutex_);
            stopping_ = true;
        }
        changed_.notify_one();
        worker_.join();
    }

    void push(std::unique_ptr<Task> task) {
        std::lock_guard<std::mutex> lock(mutex_);
        tasks_.push(std::move(task));
        changed_.notify_one();
    }

  private:
    void work() {
        std::unique_lock<std::mutex> lock(mutex_);
        for (;;) {
            changed_.wait(lock, [this] { return stopping_ || !tasks_.empty(); });
            if (tasks_.empty())
                return;
            std::unique_ptr<Task> task = std::move(tasks_.front());
            tasks_.pop();
            lock.unlock();
            task->run();
#ifdef FIXED
            task.reset();
#endif
            // The bug: a task that is still alive here is destroyed with the mutex held. Its destructor waits
            // for the GIL, whose holder may be waiting in push() for the mutex.
            lock.lock();
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::queue<std::unique_ptr<Task>> tasks_; // Guarded by mutex_.
    bool stopping_ = false;                   // Guarded by mutex_.
    std::thread worker_;                      // Last, so that it starts once the other members exist.
};

extern "C" Engine *engine_start() {
    return new Engine;
}

extern "C" void engine_push(Engine *engine, Callback forward, Callback release, long key) {
    engine->push(std::make_unique<Task>(forward, release, key));
}

extern "C" void engine_stop(Engine *engine) {
    delete engine;
}
