// Keeps the last lines of a job's output, from its `output` notifications. A command's output has
// the lines that it printed, and any other piece is one line.
#pragma once

#include <deque>

#include "cli/object_text.hpp"

namespace jobmill::cli {

class Tail {
 public:
  // With `by_pieces`, a piece of a command's output is one line too.
  Tail(std::size_t lines, bool by_pieces) : lines_(lines), by_pieces_(by_pieces) {}

  void add(JsonView piece);

  // The notifications' parameters. The first may have lost its start.
  std::vector<std::string> take();

 private:
  struct Piece {
    std::string text;
    std::size_t line_ends;
  };

  std::size_t lines_;
  bool by_pieces_;
  std::deque<Piece> pieces_;
  std::size_t line_ends_ = 0;  // in all of them
  bool ends_inside_line_ = false;
};

}  // namespace jobmill::cli
