#include "cli/command_line.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/output.hpp"

namespace jobmill::cli {

std::string take_first_word(Words& words) {
  for (std::size_t at = 0; at < words.size(); at += words[at] == "--socket" ? 2 : 1) {
    if (words[at] == "--json" || words[at].starts_with("--socket")) continue;
    std::string name = std::move(words[at]);
    words.erase(words.begin() + static_cast<std::ptrdiff_t>(at));
    return name;
  }
  return "";
}

CommandLine::CommandLine(Words words, std::string help_heading)
    : words_(std::move(words)), help_heading_(std::move(help_heading)) {
  flag("-h,--help", "Show this help", [this] {
    print(Stream::kOut, help_heading_ + describe());
    throw HelpShown();  // NOLINT(bugprone-std-exception-baseclass): it is no error
  });
  option("--socket", "PATH", "The daemon's socket", socket_);
  flag("--json", "Print JSON as the socket gives it", json_);
}

Words CommandLine::parse(std::size_t most_words) {
  Words rest;
  Words words = parse_with_program(rest);
  words.insert(words.end(), rest.begin(), rest.end());
  if (words.size() > most_words) throw Error("did not expect " + quoted_name(words[most_words]));
  return words;
}

std::string CommandLine::take_action() {
  Words rest = words_;
  std::string action = take_first_word(rest);
  if (action.starts_with('-')) return "";
  words_ = std::move(rest);
  return action;
}

Words CommandLine::parse_value() {
  const auto is_negative = [](const std::string& word) {
    return word.size() > 1 && word[0] == '-' &&
           std::isdigit(static_cast<unsigned char>(word[1])) != 0;
  };
  const auto number = std::ranges::find_if(words_, is_negative);
  if (number != words_.end() && !std::ranges::contains(words_, "--")) {
    std::rotate(number, number + 1, words_.end());
    words_.insert(words_.end() - 1, "--");
  }
  return parse(1);
}

Words CommandLine::parse_until_first_word() {
  return read(words_, Order::kOptionsFirst).after_mark;
}

Words CommandLine::parse_with_program(Words& program) {
  Operands operands = read(words_, Order::kOptionsAnywhere);
  program = std::move(operands.after_mark);
  return std::move(operands.before_mark);
}

}  // namespace jobmill::cli
