// A model of MXNet's loader of operator libraries: a static object that closes them all during exit().
//
// Each of the macros ERASE_WHILE_ITERATING and UNLOAD_BEFORE_OPERATORS selects one bug in its destructor.

#include "plugin.h"

#include <dlfcn.h>
#include <map>
#include <mutex>
#include <string>

class Loader {
  public:
    ~Loader() {
#ifndef UNLOAD_BEFORE_OPERATORS
        // Left to the member's own destructor, this would call into plugins that are no longer mapped.
        operators_.clear();
#endif
        close_all();
    }

    // Returns false if `path` is not a plugin.
    bool load(const std::string &path) {
        std::lock_guard<std::mutex> lock(mutex_);
        if (libraries_.count(path) != 0)
            return true;
        void *handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
        if (handle == nullptr)
            return false;
        libraries_[path] = handle;
        void *symbol = dlsym(handle, "plugin_make_operator");
        if (symbol == nullptr) {
            close(path);
            return false;
        }
        reinterpret_cast<decltype(&plugin_make_operator)>(symbol)(&operators_[path]);
        return true;
    }

    // The plugin at `path` must be loaded.
    long apply(const std::string &path, long value) {
        std::lock_guard<std::mutex> lock(mutex_);
        return operators_.at(path)(value);
    }

  private:
    void close(const std::string &path) {
        auto library = libraries_.find(path);
        dlclose(library->second);
        libraries_.erase(library);
    }

    void close_all() {
#ifdef ERASE_WHILE_ITERATING
        // The bug: close() frees the node from which the loop then reads the way to the next one.
        for (const auto &library : libraries_)
            close(library.first);
#else
        while (!libraries_.empty())
            close(libraries_.begin()->first);
#endif
    }

    std::mutex mutex_; // Guards both maps until exit().
    std::map<std::string, void *> libraries_;
    std::map<std::string, Operator> operators_;
};

static Loader loader;

extern "C" bool loader_load(const char *path) {
    return loader.load(path);
}

extern "C" long loader_apply(const char *path, long value) {
    return loader.apply(path, value);
}
