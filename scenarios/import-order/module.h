// What the modules without pybind11 have in common.
#pragma once

#include <Python.h>

#include <string>

// Returns a new module whose only attribute is `description`, or null with an exception set.
static inline PyObject *create_module(const char *name, const std::string &description) {
    static PyModuleDef definition = {
        PyModuleDef_HEAD_INIT, name, nullptr, -1, nullptr, nullptr, nullptr, nullptr, nullptr};
    PyObject *module = PyModule_Create(&definition);
    if (module != nullptr && PyModule_AddStringConstant(module, "description", description.c_str()) < 0)
        Py_CLEAR(module);
    return module;
}
