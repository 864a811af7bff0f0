// The only file that includes CLI11, which is slow to compile.
#include "flags/command_line.h"

#include "failure.h"
#include "flags/help.h"
#include "flags/respell.h"
#include "runtime/runtime.h"

#include <CLI/CLI.hpp>
#include <unistd.h>

namespace rt::cli {
namespace {

constexpr size_t kHelpColumn = 32;
constexpr size_t kHelpWidth = 100;

/// Breaks an option's description into lines that fit beside its name.
std::string wrap(const std::string &description) {
  std::istringstream words(description);
  std::string text;
  size_t column = kHelpColumn;
  for (std::string word; words >> word; column += word.size()) {
    if (!text.empty()) {
      bool fits = ++column + word.size() <= kHelpWidth;
      text += fits ? ' ' : '\n';
      column = fits ? column : kHelpColumn;
    }
    text += word;
  }
  return text;
}

/// CLI11 appends each validator's description to the name, after a colon.
std::string placeholderOf(const CLI::Option &option) {
  std::string name = option.get_type_name();
  return name.substr(0, name.find(':'));
}

/// Shows an option's placeholder and nothing of its validators.
class HelpFormatter : public CLI::Formatter {
public:
  HelpFormatter() {
    column_width(kHelpColumn);
    label("SUBCOMMAND", "COMMAND");
    label("Positionals", "Arguments");
  }

  std::string make_option_name(const CLI::Option *option, bool isPositional) const override {
    std::string name = Formatter::make_option_name(option, isPositional);
    return CLI::detail::find_and_replace(name, "{false}", "");
  }
  std::string make_option_opts(const CLI::Option *option) const override {
    return option->get_positional() || option->get_expected() == 0 ? ""
                                                                   : " " + placeholderOf(*option);
  }
  std::string make_option_desc(const CLI::Option *option) const override {
    return wrap(option->get_description());
  }
};

class CommandLine {
public:
  CommandLine() {
    app_.formatter(std::make_shared<HelpFormatter>());
    app_.set_version_flag("--version", "", "Print the version and exit");
    addJsonFlag(app_);
    app_.require_subcommand(0, 1)->allow_extras();
    app_.option_defaults()->take_last();
    app_.group("Commands");
    addRun();
    addCompile();
    addCheck();
    addBench();
    addDump();
    addInfo();
    addDevices();
    app_.footer(help::kOverview);
  }

  std::optional<Invocation> parse(const std::vector<std::string> &words) {
    const std::set<std::string> known = allFlags();
    std::vector<std::string> reversed;
    std::transform(words.rbegin(), words.rend(), std::back_inserter(reversed),
                   [&](const std::string &word) { return respell(word, known); });
    invocation_.json = asksForJson(words);
    try {
      app_.parse(reversed);
    } catch (const CLI::CallForVersion &) {
      invocation_.command = "version";
      return invocation_;
    } catch (const CLI::Success &request) {
      if (app_.get_subcommands().empty())
        rejectExtras();
      app_.exit(request);
      return std::nullopt;
    } catch (const CLI::ParseError &error) {
      rejectExtras(); // a misspelled flag explains a missing one
      reject(error.what());
    }
    rejectExtras();
    if (app_.get_subcommands().empty())
      throw Failure(Exit::Usage, "a command is required\n\n" + app_.help());
    invocation_.command = command().get_name();
    if (const CLI::Option *file = command().get_option_no_throw("FILE"); file && file->empty()) {
      if (isatty(STDIN_FILENO) != 0)
        reject("FILE is required");
      invocation_.file = "-";
      invocation_.fileIsImplied = true;
    }
    return invocation_;
  }

private:
  const CLI::App &command() const {
    return app_.get_subcommands().empty() ? app_ : *app_.get_subcommands().front();
  }

  static std::set<std::string> flagsOf(const CLI::App &command) {
    std::set<std::string> flags;
    for (const CLI::Option *option : command.get_options())
      for (const std::string &name : option->get_lnames())
        flags.insert("--" + name);
    return flags;
  }

  std::set<std::string> allFlags() const {
    std::set<std::string> flags = flagsOf(app_);
    for (const CLI::App *known : app_.get_subcommands({}))
      flags.merge(flagsOf(*known));
    return flags;
  }

  [[noreturn]] void reject(const std::string &why) const {
    std::string name = &command() == &app_ ? "rt" : "rt " + command().get_name();
    throw Failure(Exit::Usage, unshield(why) + "\nSee '" + name + " --help'.");
  }

  void rejectExtras() const {
    for (const std::string &word : app_.remaining(true)) {
      if (word == "--")
        continue;
      if (word.starts_with('-') && word != "-")
        rejectFlag(word.substr(0, word.find('=')));
      if (&command() != &app_)
        reject("unexpected argument " + quote(unshield(word)));
      rejectCommand(unshield(word));
    }
  }

  [[noreturn]] void rejectCommand(const std::string &word) const {
    std::vector<std::string_view> names{"help", "--version"};
    for (const CLI::App *known : app_.get_subcommands({}))
      names.emplace_back(known->get_name());
    bool isFile = word.find_first_of("./") != std::string::npos && access(word.c_str(), R_OK) == 0;
    reject("unknown command " + quote(word) +
           (isFile ? "; did you mean " + quote("rt run " + word) + "?" : didYouMean(word, names)));
  }

  [[noreturn]] void rejectFlag(const std::string &flag) const {
    const std::set<std::string> known = flagsOf(command());
    std::string owners;
    for (const CLI::App *other : app_.get_subcommands({}))
      if (flagsOf(*other).contains(flag))
        owners += (owners.empty() ? "'rt " : ", 'rt ") + other->get_name() + "'";
    if (!owners.empty() && (&command() == &app_ || known.contains(flag)))
      reject(quote(flag) + " must come after the command");
    if (!owners.empty())
      reject(quote(flag) + " is not for this command, but for " + owners);
    reject("unknown option " + quote(flag) + didYouMean(flag, {known.begin(), known.end()}));
  }

  static void addJsonFlag(CLI::App &command) {
    command.add_flag("--json")
        ->description("Print the outcome, or the error, as one line of JSON")
        ->disable_flag_override();
  }

  template <typename Target>
  static CLI::Option *addOption(CLI::App &command, const std::string &name,
                                const std::string &placeholder, Target &target,
                                const std::string &description) {
    return command.add_option(name, target, description)
        ->transform(unshield)
        ->type_name(placeholder);
  }

  CLI::App &addCommand(const std::string &name, const std::string &summary,
                       const std::string &footer) {
    CLI::App &command = *app_.add_subcommand(name, summary)->footer(footer);
    std::string kinds = name == "compile" || name == "dump"
                            ? "MLIR text or bytecode, or an ONNX model"
                            : "MLIR, an ONNX model or a .rtm module";
    addOption(command, "FILE", "", invocation_.file, kinds + ". Default: -, standard input.");
    addJsonFlag(command);
    return command;
  }

  void addRun() {
    CLI::App &command = addCommand("run", "Call a function, and print or save its results",
                                   std::string(help::kArguments) + help::kRun);
    addCallOptions(command);
    addOutput(command, "Save the next output as .npy: the results come first, then the memref "
                       "arguments that the function writes. The rest are printed.")
        ->take_all();
    addOption(command, "--repeat", "N", invocation_.repeat,
              "Call N more times, and report their timing")
        ->check(CLI::Range(1, 100'000'000));
    addLibraryOptions(command);

    const std::string group = "As in mlir-runner (with -e, -O0 to -O3, and one dash or two)";
    addOption(command, "--entry-point-result", "TYPE", invocation_.runnerResult,
              "The result's type, or void. A float then prints as 1.000000e+00.")
        ->group(group);
    command.add_option("--shared-libs")
        ->description("Adds to --libraries. MLIR's runner libraries are built in, and skipped.")
        ->delimiter(',')
        ->type_name("LIST")
        ->group(group)
        ->each([this](const std::string &path) {
          if (!isRunnerLibrary(path))
            addToList("libraries", path);
        })
        ->take_all();
  }

  void addCompile() {
    CLI::App &command = addCommand(
        "compile", "Compile to a .rtm module, which runs without the compiler", help::kCompile);
    addOutput(command, "The module to write")->required();
    addLibraryOptions(command, Uses::Compiling);
  }

  void addCheck() {
    CLI::App &command =
        addCommand("check", "Compare a pipeline, schedule or device with the reference",
                   std::string(help::kArguments) + help::kCheck);
    addCallOptions(command);
    addReportOptions(command);
    addTolerance(command, "--rtol", invocation_.tolerance.relative,
                 "Default: the square root of the type's epsilon.");
    addTolerance(command, "--atol", invocation_.tolerance.absolute,
                 "Default: rtol times the median magnitude of the reference's nonzero elements.");
    command.add_flag("--locate,!--no-locate", invocation_.locate,
                     "After a mismatch, find the first value that differs. Default: true.");
    addLibraryOptions(command);
  }

  void addBench() {
    CLI::App &command = addCommand("bench", "Time a function, and each of its kernels",
                                   std::string(help::kArguments) + help::kBench);
    addCallOptions(command);
    addReportOptions(command);
    addOption(command, "--seconds", "X", invocation_.seconds,
              "How long to keep calling, for the whole and again for the kernels. Default: 0.5.")
        ->check([](const std::string &text) {
          double seconds = std::strtod(text.c_str(), nullptr);
          return seconds >= 0 && seconds <= 86400 ? "" : "the time must be from 0 to a day";
        });
    addLibraryOptions(command);
  }

  void addReportOptions(CLI::App &command) {
    addOption(command, "--dynamic-size", "N", invocation_.dynamicSize,
              "The size of a generated array where the signature has '?'. Default: " +
                  std::to_string(invocation_.dynamicSize) + ".")
        ->check(CLI::Range(int64_t{0}, INT64_MAX));
    addOutput(command, "Save what --json prints, instead of printing a report");
  }

  void addDump() {
    CLI::App &command =
        addCommand("dump", "Print the code as it is after a stage of the compiler", help::kDump);
    addOption(command, "--after", "STAGE", invocation_.stage,
              "parse, rt-checks, schedule, rt-import, rt-graph, rt-cpu, rt-lower, llvm or asm")
        ->required();
    addOutput(command, "Write the text there instead");
    addLibraryOptions(command, Uses::Compiling);
  }

  void addInfo() {
    addLibraryOptions(addCommand("info", "List the public functions and their types", help::kInfo),
                      Uses::Compiling);
  }

  void addDevices() {
    CLI::App &command = *app_.add_subcommand("devices", "List the devices that --device takes");
    command.footer(help::kDevices);
    addJsonFlag(command);
    for (size_t i = 0; const rt_option_info *row = rt_option_at(i); ++i)
      if (std::string_view(row->key) == "backends")
        addLibraryOption(command, *row);
  }

  void addCallOptions(CLI::App &command) {
    addOption(command, "ARG", "", invocation_.arguments, "The function's arguments, in order")
        ->take_all();
    addOption(command, "-f,--function", "NAME", invocation_.function,
              "Default: main, or the only public function.");
    addOption(command, "--seed", "N", invocation_.seed,
              "The seed of random arguments. Default: 0.");
  }

  CLI::Option *addOutput(CLI::App &command, const std::string &description) {
    return addOption(command, "-o,--output", "FILE", invocation_.outputs, description)
        ->expected(1)
        ->allow_extra_args(false)
        ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  }

  static void addTolerance(CLI::App &command, const std::string &name,
                           std::optional<double> &target, const std::string &description) {
    addOption(command, name, "X", target, description)->check([](const std::string &text) {
      return std::strtod(text.c_str(), nullptr) >= 0 ? "" : "a tolerance must be zero or more";
    });
  }

  void addToList(const std::string &key, const std::string &item) {
    std::string &list = invocation_.options[key];
    list += (list.empty() ? "" : ",") + item;
  }

  enum class Uses { Everything, Compiling };

  /// Every command takes them all, so that one list of flags serves several. Its help leaves out
  /// those that it has no use for.
  void addLibraryOptions(CLI::App &command, Uses uses = Uses::Everything) {
    const std::map<std::string, std::string> groups{
        {"compile", "Compiling"}, {"load", "Loading"}, {"call", "Calling"}};
    for (size_t i = 0; const rt_option_info *row = rt_option_at(i); ++i) {
      const std::string key = row->key, phase = row->phase;
      // A stream is an address, which no other process can know. Each command decides on loading.
      if (key == "stream" || key == "load")
        continue;
      bool isUsed =
          uses == Uses::Everything || phase == "compile" || key == "device" || key == "backends";
      addLibraryOption(command, *row)->group(isUsed ? groups.at(phase) : "");
    }
  }

  CLI::Option *addLibraryOption(CLI::App &command, const rt_option_info &row) {
    std::string key = row.key, type = row.type, description = row.help;
    std::string flag = flagFor(key);
    if (*row.default_value != '\0')
      description += std::string(" Default: ") + row.default_value + ".";
    if (type == "bool") {
      auto set = [this, key](int64_t count) {
        invocation_.options[key] = count > 0 ? "true" : "false";
      };
      return command.add_flag_function(flag + ",!--no-" + flag.substr(2), set, description)
          ->check(CLI::TypeValidator<bool>("true or false"))
          ->take_last();
    }
    const std::map<std::string, std::string> placeholders{
        {"integer", "N"}, {"size", "BYTES"}, {"list", "LIST"}, {"text", "TEXT"}};
    return command.add_option(flag)
        ->description(description)
        ->type_name(key == "schedule" ? "FILE" : placeholders.at(type))
        ->take_all()
        ->each([this, key, type](const std::string &value) {
          if (type == "list")
            addToList(key, unshield(value));
          else
            invocation_.options[key] = unshield(value);
        });
  }

  CLI::App app_{"Compiles and runs linalg and memref MLIR.", "rt"};
  Invocation invocation_;
};

} // namespace

bool asksForJson(const std::vector<std::string> &words) {
  return std::any_of(words.begin(), std::ranges::find(words, "--"), [](const std::string &word) {
    return word == "--json" || word == "-json" || word == "--json=true";
  });
}

std::optional<Invocation> parseCommandLine(const std::vector<std::string> &words) {
  if (words.empty() || words.front() != "help")
    return CommandLine().parse(words);
  std::vector<std::string> asFlag(words.begin() + 1, words.end());
  asFlag.emplace_back("--help");
  return CommandLine().parse(asFlag);
}

} // namespace rt::cli
