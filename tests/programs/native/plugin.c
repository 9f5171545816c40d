// Something to call, before and after its library is unloaded.
int answer(void) {
    return 42;
}
