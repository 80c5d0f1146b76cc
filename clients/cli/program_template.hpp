// The program of `map`, with the placeholders of GNU parallel in its words.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/option_parser.hpp"

namespace jobmill::cli {

// In single quotes, unless a shell would take it as it is.
std::string shell_word(std::string_view text);

class ProgramTemplate {
 public:
  // With `uses_shell` the words join to one line for sh. A program with no placeholder gets its
  // input last.
  ProgramTemplate(const Words& words, bool uses_shell);

  // `number` counts the inputs from 1. A shell gets the values as its arguments and never in its
  // line, so no input can become code.
  Words argv(std::string_view input, std::size_t number) const;

  // The same as one would type it.
  std::string typed(std::string_view input, std::size_t number) const;

 private:
  enum class Quotes : std::uint8_t { kNone, kSingle, kDouble, kComment };

  struct Piece {
    std::string literal;
    std::string_view placeholder;   // follows the literal; empty in the last piece
    Quotes quotes = Quotes::kNone;  // that a shell has open at the placeholder
  };
  using Pieces = std::vector<Piece>;

  static Pieces parse(std::string_view word);
  static void find_quotes(Pieces& line);
  static std::size_t follow_quotes(std::string_view text, std::size_t at,
                                   std::vector<Quotes>& levels);
  void write_script();

  std::vector<Pieces> words_;
  bool uses_shell_;
  std::string script_;
  std::vector<std::string_view> script_arguments_;  // placeholders
};

}  // namespace jobmill::cli
