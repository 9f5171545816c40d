/* cmocka, with the headers that it wants first. */
#ifndef GS_TESTS_UNIT_H
#define GS_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#endif
