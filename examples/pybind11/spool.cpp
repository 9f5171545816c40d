// The collector tracks instances of a class with py::dynamic_attr(), and this one's destructor releases the
// GIL.
#include <pybind11/pybind11.h>

namespace py = pybind11;

struct Spool {
    ~Spool() { // NOLINT(bugprone-exception-escape): pybind11 throws here only if it was never set up
        py::gil_scoped_release while_flushing;
    }
};

PYBIND11_MODULE(spool, module) {
    py::class_<Spool>(module, "Spool", py::dynamic_attr()).def(py::init<>());
}
