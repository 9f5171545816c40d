// A plugin with one operator. It must define no STB_GNU_UNIQUE symbol (a static variable in an inline
// function makes one): glibc never unloads such a library, which would hide the fault after dlclose().

#include "plugin.h"

extern "C" void plugin_make_operator(Operator *result) {
    *result = [](long value) { return 2 * value; };
}
