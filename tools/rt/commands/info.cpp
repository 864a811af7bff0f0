// rt info
#include "commands/commands.h"
#include "io/console.h"
#include "io/json.h"
#include "program/program.h"

#include <array>

namespace rt::cli {
namespace {

/// What a function does with an argument that its type does not show.
struct Effect {
  uint32_t flag;
  std::string_view name;
};
constexpr std::array<Effect, 3> kEffects{{{RT_PARAMETER_WRITTEN, "written"},
                                          {RT_PARAMETER_DONATABLE, "donatable"},
                                          {RT_PARAMETER_CONSUMED, "consumed"}}};

std::string toJson(const rt_parameter &parameter) {
  bool hasElements = parameter.element_type != RT_TYPE_NONE;
  bool hasShape = hasElements && parameter.rank >= 0;
  json::Members members{
      {"name", *parameter.name ? json::text(parameter.name) : "null"},
      {"text", json::text(parameter.text)},
      {"dtype", hasElements ? json::text(rt_element_name(parameter.element_type)) : "null"},
      {"shape",
       hasShape ? json::integers({parameter.sizes, parameter.sizes + parameter.rank}) : "null"}};
  for (const Effect &effect : kEffects)
    members.emplace_back(effect.name, json::boolean((parameter.flags & effect.flag) != 0));
  return json::object(members);
}

std::string toJson(const rt_function &function) {
  auto list = [&](decltype(rt_function_argument_at) parameterAt) {
    std::vector<std::string> parameters;
    for (size_t i = 0; const rt_parameter *parameter = parameterAt(&function, i); ++i)
      parameters.push_back(toJson(*parameter));
    return json::array(parameters);
  };
  return json::object({{"name", json::text(rt_function_name(&function))},
                       {"arguments", list(rt_function_argument_at)},
                       {"results", list(rt_function_result_at)}});
}

void print(const rt_function &function) {
  printLine(signatureText(function));
  for (size_t i = 0; const rt_parameter *argument = rt_function_argument_at(&function, i); ++i)
    for (const Effect &effect : kEffects)
      if ((argument->flags & effect.flag) != 0)
        printLine("  argument " + std::to_string(i) + " is " + std::string(effect.name));
}

} // namespace

void listFunctions(const Invocation &invocation) {
  Handle<rt_module> module = Program(invocation).build({{"load", "false"}}, printMessage);
  std::vector<std::string> functions;
  for (size_t i = 0; const rt_function *function = rt_module_function_at(module.get(), i); ++i) {
    if (invocation.json)
      functions.push_back(toJson(*function));
    else
      print(*function);
  }
  if (invocation.json)
    printJson(json::object({{"functions", json::array(functions)}}));
  else if (!rt_module_function_at(module.get(), 0))
    printMessage("rt: note: the module has no public function");
}

} // namespace rt::cli
