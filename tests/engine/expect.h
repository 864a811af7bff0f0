/* Assertions for the tests in C. */
#pragma once

#include "runtime/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define SUCCEEDS(call) expect_error(__LINE__, call, RT_OK, "")
#define FAILS(call, code, text) expect_error(__LINE__, call, code, text)

static inline void fail(int line, const char *what) {
  fprintf(stderr, "line %d: %s\n", line, what);
  exit(1);
}

static inline void expect_error(int line, rt_error *error, rt_code code, const char *text) {
  if (rt_error_code(error) != code || !strstr(rt_error_message(error), text))
    fail(line, error ? rt_error_message(error) : "there was no error");
  rt_error_destroy(error);
}
