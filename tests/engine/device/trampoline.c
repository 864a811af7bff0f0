/* The whole of a hand-made module's code. It runs the entry that is its first argument. */
typedef int (*Entry)(void *frame, void *const *args, void *const *results, int *constants);

extern int constants[] __asm__("rt.constants");

int trampoline(void *frame, void *const *args, void *const *results) {
  return (*(Entry *)args[0])(frame, args + 1, results, constants);
}
