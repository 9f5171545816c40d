#include <pybind11/numpy.h>
namespace py = pybind11;

PYBIND11_MODULE(vecsum, m) {
    m.def("total", [](const py::array_t<double> &values) {
        double sum = 0;
        auto view = values.unchecked<1>();
        for (py::ssize_t i = 0; i < view.shape(0); i++)
            sum += view(i);
        return sum;
    });
}
