// A module with a class named Registry, as global_symbols.cpp has. With default visibility, the call to
// describe() goes to the first definition in the global scope. The other module's takes size_ for a pointer.

#include "module.h"

class Registry {
  public:
    explicit Registry(long size) : size_(size) {}
    std::string describe() const;

  private:
    long size_;
};

std::string Registry::describe() const {
    return std::to_string(size_) + " entries";
}

PyMODINIT_FUNC PyInit_local_symbols() {
    return create_module("local_symbols", Registry(3).describe());
}
