/* Runs an exported image classifier, with no Python and no compiler: see export_classifier.py.
 *
 *   cc classify.c -lruntime -o classify && ./classify model.rtm images.f32
 *
 * images.f32 holds any number of images as raw floats, in the layout that the model takes. */
#include <runtime/runtime.h>

#include <stdio.h>

typedef RT_MEMREF(float, 2) logits_t;

static rt_error *read_images(rt_context *context, const rt_parameter *type, const char *path,
                             rt_value *images) {
  if (!type || type->rank != 4 || type->element_type != RT_F32)
    return rt_error_create(RT_ERROR_INVALID_ARGUMENT, "the model does not take images");
  FILE *file = fopen(path, "rb");
  if (!file)
    return rt_error_create(RT_ERROR_IO, "cannot open the images");
  int64_t sizes[] = {0, type->sizes[1], type->sizes[2], type->sizes[3]};
  int64_t image_bytes = sizes[1] * sizes[2] * sizes[3] * (int64_t)sizeof(float);
  if (image_bytes > 0 && fseek(file, 0, SEEK_END) == 0)
    sizes[0] = ftell(file) / image_bytes;

  rt_error *error = rt_value_allocate(context, NULL, RT_F32, 4, sizes, images);
  if (!error && (fseek(file, 0, SEEK_SET) != 0 ||
                 fread(rt_value_data(images), image_bytes, sizes[0], file) != (size_t)sizes[0]))
    error = rt_error_create(RT_ERROR_IO, "cannot read the images");
  fclose(file);
  return error;
}

static rt_error *print_classes(const rt_value *result) {
  if (result->kind != RT_VALUE_MEMREF || result->element_type != RT_F32 ||
      result->as.memref.rank != 2)
    return rt_error_create(RT_ERROR_INVALID_ARGUMENT, "the model does not give logits");
  const logits_t *logits = result->as.memref.descriptor;
  for (int64_t image = 0; image < logits->sizes[0]; ++image) {
    const float *row = (const float *)rt_value_data(result) + image * logits->strides[0];
    int64_t best = 0;
    for (int64_t i = 1; i < logits->sizes[1]; ++i)
      best = row[i * logits->strides[1]] > row[best * logits->strides[1]] ? i : best;
    printf("image %ld: class %ld\n", (long)image, (long)best);
  }
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: classify MODEL.rtm IMAGES.f32\n");
    return 2;
  }
  rt_context *context = NULL;
  rt_module *module = NULL;
  const rt_function *model = NULL;
  rt_value images = {0}, logits = {0};
  rt_error *error = rt_context_create(NULL, &context);
  error = error ? error : rt_load_file(context, argv[1], NULL, &module);
  error = error ? error : rt_module_find(module, "main", &model);
  error = error ? error : read_images(context, rt_function_argument_at(model, 0), argv[2], &images);
  error = error ? error : rt_call(model, &images, 1, &logits, 1, NULL);
  error = error ? error : print_classes(&logits);

  int status = error != NULL;
  if (error)
    fprintf(stderr, "%s\n", rt_error_message(error));
  rt_error_destroy(error);
  rt_value_release(&logits);
  rt_value_release(&images);
  rt_module_destroy(module);
  rt_context_destroy(context);
  return status;
}
