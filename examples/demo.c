/* A one-layer network that reads noisy digits: compile it, run it, time it, and misuse it. */
#define _POSIX_C_SOURCE 199309L /* NOLINT(bugprone-reserved-identifier): for clock_gettime */

#include <runtime/runtime.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kRows = 7, kColumns = 5, kPixels = kRows * kColumns, kDigits = 10 };
enum { kImages = 10000, kNoisePercent = 6, kTimedCalls = 20 };

/* softmax(images * weights), for any number of images. */
static const char model[] =
    "func.func @classify(%images: tensor<?x35xf32>, %weights: tensor<35x10xf32>)\n"
    "    -> tensor<?x10xf32> {\n"
    "  %c0 = arith.constant 0 : index\n"
    "  %zero = arith.constant 0.0 : f32\n"
    "  %count = tensor.dim %images, %c0 : tensor<?x35xf32>\n"
    "  %empty = tensor.empty(%count) : tensor<?x10xf32>\n"
    "  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x10xf32>) -> tensor<?x10xf32>\n"
    "  %scores = linalg.matmul ins(%images, %weights : tensor<?x35xf32>, tensor<35x10xf32>)\n"
    "                          outs(%zeros : tensor<?x10xf32>) -> tensor<?x10xf32>\n"
    "  %odds = linalg.softmax dimension(1) ins(%scores : tensor<?x10xf32>)\n"
    "                         outs(%empty : tensor<?x10xf32>) -> tensor<?x10xf32>\n"
    "  return %odds : tensor<?x10xf32>\n"
    "}\n";

/* The weights are the clean digits themselves, so a score says how well an image matches one. */
static const char *const font[kRows] = {
    " ###    #    ###  ####  #   # #####  ###  #####  ###   ### ",
    "#   #  ##   #   #     # #   # #     #         # #   # #   #",
    "#  ##   #       #     # #   # ####  #        #  #   # #   #",
    "# # #   #      #   ###  #####     # ####    #    ###   ####",
    "##  #   #     #       #     #     # #   #  #    #   #     #",
    "#   #   #    #        #     # #   # #   #  #    #   #     #",
    " ###   ###  ##### ####      #  ###   ###   #     ###   ### ",
};

static float weights[kPixels][kDigits];
static float images[kImages][kPixels];

static void exitOnError(rt_error *error) {
  if (!error)
    return;
  fprintf(stderr, "demo: %s\n", rt_error_message(error));
  rt_error_destroy(error);
  exit(EXIT_FAILURE);
}

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Image i shows the digit i % 10. Ink is 1 and paper is -1. */
static void drawImages(void) {
  for (int pixel = 0; pixel < kPixels; ++pixel)
    for (int digit = 0; digit < kDigits; ++digit)
      weights[pixel][digit] =
          font[pixel / kColumns][digit * (kColumns + 1) + pixel % kColumns] == '#' ? 1 : -1;
  for (int image = 0; image < kImages; ++image)
    for (int pixel = 0; pixel < kPixels; ++pixel)
      images[image][pixel] =
          weights[pixel][image % kDigits] * (rand() % 100 < kNoisePercent ? -1.0F : 1.0F);
}

static int likeliest(const float *odds) {
  int best = 0;
  for (int digit = 1; digit < kDigits; ++digit)
    best = odds[digit] > odds[best] ? digit : best;
  return best;
}

static void showReadings(float (*odds)[kDigits]) {
  for (int row = 0; row < kRows; ++row) {
    for (int image = 0; image < kDigits; ++image) {
      printf("  ");
      for (int column = 0; column < kColumns; ++column)
        putchar(images[image][row * kColumns + column] > 0 ? '#' : ' ');
    }
    putchar('\n');
  }
  putchar('\n');
  for (int image = 0; image < kDigits; ++image)
    printf("    %d  ", likeliest(odds[image]));
  putchar('\n');
  for (int image = 0; image < kDigits; ++image)
    printf("  %3.0f%% ", 100 * odds[image][likeliest(odds[image])]);

  int right = 0;
  for (int image = 0; image < kImages; ++image)
    right += likeliest(odds[image]) == image % kDigits;
  printf("\n\nRead %d of %d noisy digits correctly.\n", right, kImages);
}

static double fastestCall(const rt_function *classify, rt_value *arguments, rt_value *result) {
  double fastest = 0;
  for (int call = 0; call < kTimedCalls; ++call) {
    double start = milliseconds();
    exitOnError(rt_call(classify, arguments, 2, result, 1, NULL));
    double elapsed = milliseconds() - start;
    fastest = call == 0 || elapsed < fastest ? elapsed : fastest;
  }
  return fastest;
}

int main(void) {
  rt_context *context = NULL;
  rt_module *module = NULL;
  const rt_function *classify = NULL;
  exitOnError(rt_context_create(NULL, &context));
  double start = milliseconds();
  exitOnError(rt_compile(context, model, strlen(model), NULL, &module));
  printf("Compiled softmax(images * weights) for %s in %.0f ms.\n\n",
         rt_device_architecture(rt_device_at(context, 0)), milliseconds() - start);
  exitOnError(rt_module_find(module, "classify", &classify));

  drawImages();
  RT_MEMREF(float, 2) imageView = {*images, *images, 0, {kImages, kPixels}, {kPixels, 1}};
  RT_MEMREF(float, 2) weightView = {*weights, *weights, 0, {kPixels, kDigits}, {kDigits, 1}};
  rt_value arguments[] = {rt_memref_value(RT_F32, 2, &imageView),
                          rt_memref_value(RT_F32, 2, &weightView)};

  /* The first call allocates the result. Passed in again, it is the buffer for the next. */
  rt_value odds = {0};
  exitOnError(rt_call(classify, arguments, 2, &odds, 1, NULL));
  showReadings(rt_value_data(&odds));
  printf("One call on all of them takes %.3f ms.\n\n", fastestCall(classify, arguments, &odds));

  imageView.sizes[1] = kPixels - 1;
  rt_error *error = rt_call(classify, arguments, 2, &odds, 1, NULL);
  printf("With a pixel missing:\n  %s\n", error ? rt_error_message(error) : "no error");

  rt_error_destroy(error);
  rt_value_release(&odds);
  rt_module_destroy(module);
  rt_context_destroy(context);
  return EXIT_SUCCESS;
}
