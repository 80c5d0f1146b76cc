// Reads a program's options with getopt_long(), and describes them. A value reaches its setter
// exactly as it was typed. Wrong usage throws Error.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace jobmill {

using Words = std::vector<std::string>;

class OptionParser {
 public:
  using Setter = std::function<void(const std::string&)>;
  enum class Order { kOptionsAnywhere, kOptionsFirst };

  // The words that are no options.
  struct Operands {
    Words before_mark;
    Words after_mark;  // which is "--"
  };

  // Titles the options that follow in the help.
  void group(const char* title) { group_ = title; }

  // `names` are as in "-d,--detach". A second, different value is refused unless it is repeatable.
  void flag(std::string_view names, std::string_view help, bool& target);
  void flag(std::string_view names, std::string_view help, const std::function<void()>& on_set);
  void option(std::string_view names, std::string_view value_name, std::string_view help,
              std::string& target);
  void option(std::string_view names, std::string_view value_name, std::string_view help,
              Setter set);
  void repeatable(std::string_view names, std::string_view value_name, std::string_view help,
                  Setter set);

  // Refuses a command line that has both of these long options.
  void exclusive(std::string_view first, std::string_view second) {
    exclusions_.emplace_back(first, second);
  }

  Operands read(const Words& words, Order order);
  std::string describe() const;

 private:
  struct Option {
    std::string names;
    std::string value_name;  // empty for a flag
    std::string help;
    const char* group;
    Setter set;
    bool repeats = false;
    std::optional<std::string> given;

    bool takes_value() const { return !value_name.empty(); }
    bool has_name(std::string_view name) const;
  };

  Option& find(const std::string& name);
  void take(const std::string& name, const char* value);
  void check_exclusions();

  std::vector<Option> options_;
  std::vector<std::pair<std::string, std::string>> exclusions_;
  const char* group_ = "Options";
};

}  // namespace jobmill
