// rt devices
#include "commands/commands.h"
#include "io/console.h"
#include "io/json.h"
#include "program/library.h"

namespace rt::cli {
namespace {

std::string toJson(rt_context *context) {
  std::vector<std::string> devices, problems;
  for (size_t i = 0; const rt_device *device = rt_device_at(context, i); ++i)
    devices.push_back(json::object({{"name", json::text(rt_device_name(device))},
                                    {"architecture", json::text(rt_device_architecture(device))},
                                    {"memory", std::to_string(rt_device_memory(device))},
                                    {"description", json::text(rt_device_description(device))}}));
  for (size_t i = 0; const char *problem = rt_backend_problem_at(context, i); ++i)
    problems.push_back(json::text(problem));
  return json::object({{"devices", json::array(devices)}, {"problems", json::array(problems)}});
}

} // namespace

void listDevices(const Invocation &invocation) {
  Handle<rt_context> context = makeContext(invocation.options);
  if (invocation.json)
    return printJson(toJson(context.get()));
  for (size_t i = 0; const rt_device *device = rt_device_at(context.get(), i); ++i)
    printLine(styled(Style::Heading, rt_device_name(device)) + "\t" +
              rt_device_architecture(device) + "\t" +
              std::to_string(rt_device_memory(device) >> 20) + " MiB\t" +
              rt_device_description(device));
  for (size_t i = 0; const char *problem = rt_backend_problem_at(context.get(), i); ++i)
    printLine(std::string("# no device of ") + problem);
}

} // namespace rt::cli
