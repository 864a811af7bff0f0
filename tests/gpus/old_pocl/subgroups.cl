// Subgroups of 16 for Debian 12's PoCL, which has none. One workgroup runs at a time, so they can
// share one array. As in later versions of PoCL, the whole workgroup must reach each shuffle.
#define BUILTIN __attribute__((overloadable, always_inline))

global uint rt_test_lanes[1024];

static uint thread(void) {
  return get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
}

BUILTIN uint get_sub_group_local_id(void) { return thread() % 16; }

BUILTIN int sub_group_shuffle(int value, uint lane) {
  rt_test_lanes[thread()] = value;
  barrier(CLK_GLOBAL_MEM_FENCE);
  int result = rt_test_lanes[thread() / 16 * 16 + lane % 16];
  barrier(CLK_GLOBAL_MEM_FENCE);
  return result;
}

BUILTIN uint sub_group_shuffle(uint value, uint lane) { return sub_group_shuffle((int)value, lane); }
