// A pybind11 module with one class, built twice: with libstdc++'s ordinary containers and with its debug
// containers. pybind11 keeps one registry of types for all modules whose ABI tags match. The registry is made
// of standard containers, and the tag does not tell the two layouts apart.

#include <pybind11/pybind11.h>

#ifdef _GLIBCXX_DEBUG
#define MODULE_NAME debug_layout
#else
#define MODULE_NAME plain_layout
#endif

namespace MODULE_NAME {
struct Tensor {};
} // namespace MODULE_NAME

PYBIND11_MODULE(MODULE_NAME, module) {
    pybind11::class_<MODULE_NAME::Tensor>(module, "Tensor");
}
