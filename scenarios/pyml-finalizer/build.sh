#!/bin/sh
# Usage: build.sh [C COMPILER FLAGS]
set -eu

include=$("$GILSTRESS_PYTHON" -c 'import sysconfig; print(sysconfig.get_path("include"))')
"${CC:-cc}" -O1 -g -Wall -Wextra -Werror -fPIC -isystem "$include" -isystem "$(ocamlfind ocamlopt -where)" \
    "$@" -c bridge.c -o "$GILSTRESS_BUILD_DIR/bridge.o"

# ocamlopt writes its intermediate files beside the source.
cp service.ml "$GILSTRESS_BUILD_DIR"
cd "$GILSTRESS_BUILD_DIR"
# OCaml 5 lets other threads in only through its threads library.
case $(ocamlfind ocamlopt -version) in
4.*) set -- -package pyml ;;
*) set -- -package pyml,threads.posix -thread -linkall ;;
esac
ocamlfind ocamlopt -g "$@" -linkpkg -output-complete-obj -runtime-variant _pic \
    service.ml -o service-complete.o
"${CC:-cc}" -shared -pthread bridge.o service-complete.o -o libservice.so -lm -ldl
