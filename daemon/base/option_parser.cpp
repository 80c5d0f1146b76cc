#include "base/option_parser.hpp"

#include <getopt.h>

#include <algorithm>
#include <deque>

#include "base/error.hpp"
#include "base/text.hpp"

namespace jobmill {
namespace {

// What getopt_long() returns, beside the letters of short options.
enum Found { kEnd = -1, kLongOption = 0, kOperand = 1, kValueIsMissing = ':', kUnknown = '?' };

// The names, as getopt_long() takes them.
class NameTables {
 public:
  // The colon keeps getopt_long() from printing its own messages.
  explicit NameTables(OptionParser::Order order)
      : letters_(order == OptionParser::Order::kOptionsFirst ? "+:" : "-:") {}

  void add(std::string_view name, bool takes_value) {
    if (name.starts_with("--")) {
      const char* kept = long_names_.emplace_back(name.substr(2)).c_str();
      long_options_.insert(long_options_.end() - 1,
                           {kept, takes_value ? required_argument : no_argument});
    } else {
      letters_.append(name.substr(1)).append(takes_value ? ":" : "");
    }
  }

  int next(std::vector<char*>& argv) const {
    return ::getopt_long(static_cast<int>(argv.size()), argv.data(), letters_.c_str(),
                         long_options_.data(), nullptr);
  }

 private:
  std::string letters_;
  std::deque<std::string> long_names_;
  std::vector<::option> long_options_{{}};  // an empty one ends them
};

}  // namespace

bool OptionParser::Option::has_name(std::string_view name) const {
  return std::ranges::contains(split(names, ','), name);
}

void OptionParser::flag(std::string_view names, std::string_view help, bool& target) {
  flag(names, help, [&target] { target = true; });
}

void OptionParser::flag(std::string_view names, std::string_view help,
                        const std::function<void()>& on_set) {
  option(names, "", help, [on_set](const std::string&) { on_set(); });
}

void OptionParser::option(std::string_view names, std::string_view value_name,
                          std::string_view help, std::string& target) {
  option(names, value_name, help, [&target](const std::string& value) { target = value; });
}

void OptionParser::option(std::string_view names, std::string_view value_name,
                          std::string_view help, Setter set) {
  options_.push_back(
      {std::string(names), std::string(value_name), std::string(help), group_, std::move(set)});
}

void OptionParser::repeatable(std::string_view names, std::string_view value_name,
                              std::string_view help, Setter set) {
  option(names, value_name, help, std::move(set));
  options_.back().repeats = true;
}

OptionParser::Operands OptionParser::read(const Words& words, Order order) {
  NameTables tables(order);
  for (const Option& known : options_) {
    for (const std::string_view name : split(known.names, ',')) {
      tables.add(name, known.takes_value());
    }
  }
  Words all{""};  // in the place of the program's name
  all.insert(all.end(), words.begin(), words.end());
  std::vector<char*> argv;
  for (std::string& word : all) argv.push_back(word.data());

  Operands operands;
  ::optind = 0;  // starts afresh
  while (true) {
    const std::size_t place = std::max(::optind, 1);
    const int found = tables.next(argv);
    if (found == kEnd) break;
    if (found == kOperand) {
      operands.before_mark.emplace_back(::optarg);
      continue;
    }
    // The name comes from the word itself, since getopt_long() would also take an abbreviation.
    const std::string& word = all[place];
    const bool is_wrong = found == kUnknown || found == kValueIsMissing;
    const std::string name = word.starts_with("--")
                                 ? word.substr(0, word.find('='))
                                 : std::string{'-', static_cast<char>(is_wrong ? ::optopt : found)};
    if (found == kUnknown && !find(name).takes_value()) {
      throw Error(quoted_name(name) + " takes no value");
    }
    take(name, is_wrong || ::optarg == nullptr ? "" : ::optarg);
  }
  operands.after_mark.assign(all.begin() + ::optind, all.end());
  check_exclusions();
  return operands;
}

OptionParser::Option& OptionParser::find(const std::string& name) {
  for (Option& known : options_) {
    if (known.has_name(name)) return known;
  }
  Words long_names;
  for (const Option& known : options_) long_names.emplace_back(split(known.names, ',').back());
  throw Error("unknown option " + quoted_name(name) + suggestion(name, long_names));
}

void OptionParser::take(const std::string& name, const char* value) {
  Option& known = find(name);
  // As in --tag "$UNSET".
  if (known.takes_value() && *value == '\0') {
    throw Error(quoted_name(name) + " needs a value");
  }
  if (known.given && !known.repeats) {
    if (*known.given == value) return;
    throw Error(quoted_name(name) + " is given twice, and takes one value");
  }
  try {
    known.set(known.given.emplace(value));
  } catch (const std::exception& error) {
    throw Error(name + ": " + error.what());
  }
}

void OptionParser::check_exclusions() {
  for (const auto& [first, second] : exclusions_) {
    if (find(first).given && find(second).given) {
      throw Error(std::string("give ").append(first).append(" or ").append(second) + ", not both");
    }
  }
}

std::string OptionParser::describe() const {
  constexpr std::size_t kNameColumns = 26;
  std::string text;
  std::string_view title;
  for (const Option& known : options_) {
    if (title != known.group) {
      title = known.group;
      text.append("\n").append(title).append(":\n");
    }
    std::string usage = std::string("  ") + known.names;
    if (known.takes_value()) usage.append(" ").append(known.value_name);
    usage.resize(std::max(usage.size(), kNameColumns), ' ');
    text.append(usage).append("  ").append(known.help).append("\n");
  }
  return text;
}

}  // namespace jobmill
