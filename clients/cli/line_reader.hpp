// Splits input of any length into lines, in bounded memory.
#pragma once

#include <unistd.h>

#include <optional>
#include <string_view>

#include "base/byte_buffer.hpp"

namespace jobmill::cli {

// Appends one read's worth. False at the end of the input.
bool read_more(int descriptor, ByteBuffer& buffer);

// Drops UTF-8's mark, and throws Error for that of UTF-16.
std::string_view without_byte_order_mark(std::string_view text);

struct Line {
  std::size_t number = 0;
  std::string_view text;  // lasts until the next fill()
  std::string fault;      // why it cannot be used, if so
};

// With '\n' as the separator it drops carriage returns and byte order marks and skips blank
// lines. With '\0' it skips empty entries and keeps every other byte.
class LineReader {
 public:
  LineReader(int descriptor, char separator);

  int descriptor() const { return descriptor_; }

  // Reads once, so it does not block if the descriptor is ready.
  void fill();

  // Empty when it needs fill(), or has finished.
  std::optional<Line> next();
  bool finished() const { return ended_ && buffer_.empty() && skipping_.empty(); }

  // The share of the input handed out so far, where its size is known.
  std::optional<double> fraction() const;

 private:
  std::string_view cleaned(std::string_view text) const;
  std::string fault_in(std::string_view text) const;

  int descriptor_;
  char separator_;
  ByteBuffer buffer_;
  std::size_t searched_ = 0;
  std::size_t number_ = 0;
  std::size_t bytes_read_ = 0;
  std::size_t file_bytes_ = 0;
  std::string skipping_;  // while a line is too long to hold, its fault
  bool ended_ = false;
};

}  // namespace jobmill::cli
