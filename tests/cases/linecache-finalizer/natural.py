"""Generated functions keep their source in linecache until they die; a reloader checks that cache."""

import itertools
import linecache
import weakref

serial = itertools.count()


def compile_formula(expression):
    source = "def formula(x):\n    return %s\n" % expression
    name = "<formula %d>" % next(serial)
    namespace = {}
    exec(compile(source, name, "exec"), namespace)
    linecache.cache[name] = (len(source), None, source.splitlines(True), name)
    weakref.finalize(namespace["formula"], linecache.cache.pop, name, None)
    return namespace["formula"]


def main():
    for power in range(20):
        assert compile_formula("x ** %d" % power)(2) == 2**power
        linecache.checkcache()


if __name__ == "__main__":
    main()
