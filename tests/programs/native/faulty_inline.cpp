// Faults in a function that is inlined into one in a namespace, for the source lines of a native stack.
namespace shelf {

__attribute__((always_inline)) inline int peek(const volatile int *slot) {
    return *slot; // the fault
}

__attribute__((noinline)) int take(const volatile int *slot) {
    return peek(slot) + 1; // the inlined call
}

} // namespace shelf

extern "C" int take_from(const int *slot) {
    return shelf::take(slot) + 1; // the outer call
}
