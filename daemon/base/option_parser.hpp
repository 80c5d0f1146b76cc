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
  void flag(const char* names, const char* help, bool& target);
  void flag(const char* names, const char* help, const std::function<void()>& on_set);
  void option(const char* names, const char* value_name, const char* help, std::string& target);
  void option(const char* names, const char* value_name, const char* help, Setter set);
  void repeatable(const char* names, const char* value_name, const char* help, Setter set);

  // Refuses a command line that has both of these long options.
  void exclusive(const char* first, const char* second) { exclusions_.emplace_back(first, second); }

  Operands read(const Words& words, Order order);
  std::string describe() const;

 private:
  struct Option {
    const char* names;
    const char* value_name;  // null for a flag
    const char* help;
    const char* group;
    Setter set;
    bool repeats = false;
    std::optional<std::string> given;

    bool has_name(std::string_view name) const;
  };

  Option& find(const std::string& name);
  void take(const std::string& name, const char* value);
  void check_exclusions();

  std::vector<Option> options_;
  std::vector<std::pair<const char*, const char*>> exclusions_;
  const char* group_ = "Options";
};

}  // namespace jobmill
