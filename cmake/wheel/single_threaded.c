/* Debian's libstdc++.a skips its atomic instructions while this variable of glibc 2.32 is set. */
const char __libc_single_threaded = 0;
