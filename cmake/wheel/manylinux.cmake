# The toolchain of the released wheel: Debian's compiler, with the headers and libraries of the old glibc in
# $GILSTRESS_SYSROOT. CMAKE_SYSROOT would also hide Debian's other libraries, which the wheel needs.
set(SYSROOT $ENV{GILSTRESS_SYSROOT})
set(CMAKE_C_FLAGS_INIT "'--sysroot=${SYSROOT}' -idirafter /usr/include")
# Debian's compiler looks among its own libraries first, whatever the sysroot. Shared libraries of Debian's that are
# named in a link need its newer glibc, but the machine that gets the wheel has its own copies of them.
set(CMAKE_EXE_LINKER_FLAGS_INIT "'-B${SYSROOT}/usr/lib64' '-L${SYSROOT}/usr/lib64' -Wl,--allow-shlib-undefined")
set(CMAKE_SHARED_LINKER_FLAGS_INIT ${CMAKE_EXE_LINKER_FLAGS_INIT})
set(MANYLINUX ON)

if(NOT "$ENV{GILSTRESS_PROCESSOR}" STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR $ENV{GILSTRESS_PROCESSOR})
endif()
