# CPack runs this on the staged files: Debian wants one copyright file, and man pages compressed.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
file(READ ${share}/doc/gilstress/NOTICE notice)
file(RENAME ${share}/doc/gilstress/LICENSE ${share}/doc/gilstress/copyright)
file(APPEND ${share}/doc/gilstress/copyright "\n${notice}")
file(REMOVE ${share}/doc/gilstress/NOTICE)
if(EXISTS ${share}/man/man1/gilstress.1)
  execute_process(COMMAND gzip -9 --no-name ${share}/man/man1/gilstress.1 COMMAND_ERROR_IS_FATAL ANY)
endif()
