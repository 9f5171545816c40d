/* An extension module that does not declare that it runs without the GIL. */
#include <Python.h>

static struct PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT, .m_name = "needs_gil"};

PyMODINIT_FUNC PyInit_needs_gil(void) {
    return PyModuleDef_Init(&definition);
}
