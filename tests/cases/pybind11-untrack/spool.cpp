#include <fcntl.h>
#include <pybind11/pybind11.h>
#include <unistd.h>
namespace py = pybind11;

struct Spool {
    int fd = open("/dev/null", O_WRONLY);
    void put(const std::string &s) {
        if (write(fd, s.data(), s.size()) < 0)
            throw std::runtime_error("write");
    }
    ~Spool() { // NOLINT(bugprone-exception-escape): pybind11 throws here only if it was never set up
        py::gil_scoped_release unlocked; // closing may block
        close(fd);
    }
};

#ifdef UNTRACK_FIRST
// The correction: hide the object from the collector before its destructor can release the GIL.
static void set_up_type(PyHeapTypeObject *type) {
    type->ht_type.tp_dealloc = [](PyObject *self) {
        PyObject_GC_UnTrack(self);
        py::detail::pybind11_object_dealloc(self);
    };
}
#else
static void set_up_type(PyHeapTypeObject *) {}
#endif

PYBIND11_MODULE(spool, m) {
    py::class_<Spool>(m, "Spool", py::dynamic_attr(), py::custom_type_setup(set_up_type))
        .def(py::init<>())
        .def("put", &Spool::put);
}
