// A module with a class named Registry, as local_symbols.cpp has. global_symbols.py loads it with
// RTLD_GLOBAL, which offers all that it exports to every library loaded later.

#include "module.h"

class Registry {
  public:
    explicit Registry(const char *name) : name_(name) {}
    std::string describe() const;

  private:
    const char *name_;
};

std::string Registry::describe() const {
    return std::string("registry of ") + name_;
}

PyMODINIT_FUNC PyInit__global_symbols() {
    return create_module("_global_symbols", Registry("operators").describe());
}
