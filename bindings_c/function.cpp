#include "boundary.h"

using namespace rt;

const char *rt_function_name(const rt_function *function) {
  return function ? unwrap(function)->info->signature.name.c_str() : "";
}

size_t rt_function_argument_count(const rt_function *function) {
  return function ? unwrap(function)->arguments.size() : 0;
}

size_t rt_function_result_count(const rt_function *function) {
  return function ? unwrap(function)->results.size() : 0;
}

const rt_parameter *rt_function_argument_at(const rt_function *function, size_t index) {
  return index < rt_function_argument_count(function) ? &unwrap(function)->arguments[index]
                                                      : nullptr;
}

const rt_parameter *rt_function_result_at(const rt_function *function, size_t index) {
  return index < rt_function_result_count(function) ? &unwrap(function)->results[index] : nullptr;
}
