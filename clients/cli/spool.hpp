// Holds jobs' output until its turn to be printed: in memory up to a budget, and beyond that in
// one temporary file.
#pragma once

#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "cli/output.hpp"

namespace jobmill::cli {

class Spool {
 public:
  struct Extent {
    off_t offset;
    std::size_t size;
  };

  struct Text {
    std::vector<Extent> on_disk;
    std::string tail;
  };

  explicit Spool(std::size_t memory_budget) : memory_budget_(memory_budget) {}

  void append(Text& text, std::string_view bytes);

  // Prints the text and empties it.
  void release(Text& text, Stream stream);
  void discard(Text& text);

 private:
  void spill(Text& text);
  void drop_tail(Text& text);

  std::size_t memory_budget_;
  std::size_t in_memory_ = 0;
  Descriptor file_;
  off_t file_end_ = 0;
};

}  // namespace jobmill::cli
