// What the loader and its plugins agree on.
#pragma once

#include <functional>

using Operator = std::function<long(long)>;

// Stores the plugin's operator. The code that calls, copies and destroys it stays in the plugin.
extern "C" void plugin_make_operator(Operator *result);
