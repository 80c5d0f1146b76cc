#include "cli/program_template.hpp"

#include <libgen.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"

namespace jobmill::cli {
namespace {

constexpr auto kPlaceholders =
    std::to_array<std::string_view>({"{}", "{.}", "{/}", "{//}", "{/.}", "{#}"});

std::string_view placeholder_at(std::string_view text) {
  const auto* const found = std::ranges::find_if(
      kPlaceholders, [text](std::string_view each) { return text.starts_with(each); });
  return found != kPlaceholders.end() ? *found : "";
}

std::string_view without_folder(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view without_extension(std::string_view path) {
  const std::size_t last = path.find_last_of("./");
  return last != std::string_view::npos && path[last] == '.' ? path.substr(0, last) : path;
}

std::string value_of(std::string_view placeholder, std::string_view input, std::size_t number) {
  if (placeholder == "{}") return std::string(input);
  if (placeholder == "{.}") return std::string(without_extension(input));
  if (placeholder == "{/}") return std::string(without_folder(input));
  if (placeholder == "{/.}") return std::string(without_extension(without_folder(input)));
  if (placeholder == "{//}") return ::dirname(std::string(input).data());
  return placeholder == "{#}" ? std::to_string(number) : "";
}

std::string joined(const Words& words) {
  return words | std::views::join_with(' ') | std::ranges::to<std::string>();
}

}  // namespace

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-./:,+@%").contains(static_cast<char>(letter));
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return '\'' + replaced(text, "'", R"('\'')") + '\'';
}

ProgramTemplate::ProgramTemplate(const Words& words, bool uses_shell) : uses_shell_(uses_shell) {
  for (const std::string& word : uses_shell ? Words{joined(words)} : words) {
    words_.push_back(parse(word));
  }
  if (std::ranges::all_of(words_, [](const Pieces& word) { return word.size() == 1; })) {
    if (uses_shell) {
      words_.front() = parse(joined(words) + " {}");
    } else {
      words_.push_back(parse("{}"));
    }
  }
  if (!uses_shell) return;
  find_quotes(words_.front());
  write_script();
}

ProgramTemplate::Pieces ProgramTemplate::parse(std::string_view word) {
  Pieces pieces(1);
  while (!word.empty()) {
    std::string& literal = pieces.back().literal;
    const std::string_view here = placeholder_at(word);
    const std::string_view inner = word.front() == '{' ? placeholder_at(word.substr(1)) : "";
    const bool is_shells_count = here == "{#}" && literal.ends_with('$');
    if (!inner.empty() && word.substr(inner.size() + 1).starts_with('}')) {
      literal += inner;
      word.remove_prefix(inner.size() + 2);
    } else if (!here.empty() && !is_shells_count) {
      pieces.back().placeholder = here;
      pieces.emplace_back();
      word.remove_prefix(here.size());
    } else {
      literal += word.front();
      word.remove_prefix(1);
    }
  }
  return pieces;
}

// Reads what starts at `at`, and gives its length. Quoting starts afresh inside $( ), so there is a
// level for each parenthesis that is open.
std::size_t ProgramTemplate::follow_quotes(std::string_view text, std::size_t at,
                                           std::vector<Quotes>& levels) {
  const std::string_view rest = text.substr(at);
  const char next = rest.front();
  Quotes& open = levels.back();
  if (open == Quotes::kSingle || open == Quotes::kComment) {
    if (next == (open == Quotes::kSingle ? '\'' : '\n')) open = Quotes::kNone;
  } else if (next == '\\' || rest.starts_with("$$")) {
    return 2;
  } else if (next == '"') {
    open = open == Quotes::kDouble ? Quotes::kNone : Quotes::kDouble;
  } else if (rest.starts_with("$(")) {
    levels.push_back(Quotes::kNone);
    return 2;
  } else if (open == Quotes::kDouble) {
    return 1;
  } else if (next == '\'') {
    open = Quotes::kSingle;
  } else if (next == '#' && at > 0 && std::string_view(" \t\n;&|").contains(text[at - 1])) {
    open = Quotes::kComment;
  } else if (next == '(') {
    levels.push_back(Quotes::kNone);
  } else if (next == ')' && levels.size() > 1) {
    levels.pop_back();
  } else if (rest.starts_with("<<") && rest.contains('\n')) {
    throw Error("--shell cannot quote after a here-document; put the script into a file");
  }
  return 1;
}

void ProgramTemplate::find_quotes(Pieces& line) {
  std::vector<Quotes> levels{Quotes::kNone};
  if (line.front().literal.starts_with('#')) levels.back() = Quotes::kComment;
  for (Piece& piece : std::span(line).first(line.size() - 1)) {
    std::string& text = piece.literal;
    std::size_t last = 0;
    for (std::size_t at = 0; at < text.size(); at += follow_quotes(text, at, levels)) last = at;
    piece.quotes = levels.back();
    if (piece.quotes == Quotes::kComment) piece.placeholder = {};
    // A $ or a backslash that is left over would act on the value's quoting.
    const bool is_left_over = text.substr(last) == "$" || text.substr(last) == "\\";
    if (is_left_over && piece.quotes != Quotes::kSingle) text.insert(last, 1, '\\');
  }
}

// The values go into variables first, since a function or `set` changes $1. ${x+"$x"} is one word
// both inside double quotes and outside them.
void ProgramTemplate::write_script() {
  std::string assignments;
  for (const Piece& piece : words_.front()) {
    script_ += piece.literal;
    if (piece.placeholder.empty()) continue;
    const auto known = std::ranges::find(script_arguments_, piece.placeholder);
    const std::string position = std::to_string(known - script_arguments_.begin() + 1);
    const std::string name = "jobmill_" + position;
    if (known == script_arguments_.end()) {
      script_arguments_.push_back(piece.placeholder);
      assignments.append(name).append("=$").append(position).append("; ");
    }
    const std::string_view quote = piece.quotes == Quotes::kSingle ? "'" : "";
    script_.append(quote).append(replaced(R"(${x+"$x"})", "x", name)).append(quote);
  }
  script_.insert(0, assignments);
}

Words ProgramTemplate::argv(std::string_view input, std::size_t number) const {
  Words filled;
  if (uses_shell_) {
    filled = {"sh", "-c", script_, "sh"};
    for (const std::string_view placeholder : script_arguments_) {
      filled.push_back(value_of(placeholder, input, number));
    }
    return filled;
  }
  for (const Pieces& word : words_) {
    std::string& text = filled.emplace_back();
    for (const Piece& piece : word) {
      text.append(piece.literal).append(value_of(piece.placeholder, input, number));
    }
  }
  return filled;
}

std::string ProgramTemplate::typed(std::string_view input, std::size_t number) const {
  if (!uses_shell_) {
    return joined(argv(input, number) | std::views::transform(shell_word) |
                  std::ranges::to<Words>());
  }
  std::string line;
  for (const Piece& piece : words_.front()) {
    line += piece.literal;
    if (piece.placeholder.empty()) continue;
    const std::string value = value_of(piece.placeholder, input, number);
    const std::string word = shell_word(value);
    std::string_view quote;
    if (piece.quotes != Quotes::kNone && word != value) {
      quote = piece.quotes == Quotes::kSingle ? "'" : "\"";
    }
    line.append(quote).append(word).append(quote);
  }
  return line;
}

}  // namespace jobmill::cli
