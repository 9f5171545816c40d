/* gilstress-host: the embedded interpreter. It takes the arguments of python, and has no tie to the runtime
 * that any other embedding program could not have. */
#include <Python.h>

int main(int count, char **arguments) {
    /* CPython finds its library, and sys.executable, from this. */
    static char interpreter[] = GS_EMBEDDED_PYTHON;
    arguments[0] = interpreter;
    return Py_BytesMain(count, arguments);
}
