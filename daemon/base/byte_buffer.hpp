// A queue of bytes in one block of memory, for batched reads and writes. Unlike std::string it
// can be read into without zeroing, and a parser may look kPadding bytes past its end.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

namespace jobmill {

class ByteBuffer {
 public:
  static constexpr std::size_t kPadding = 64;

  std::string_view view() const { return {bytes_.get() + begin_, size()}; }
  char* data() { return bytes_.get() + begin_; }
  std::size_t size() const { return end_ - begin_; }
  bool empty() const { return begin_ == end_; }
  std::size_t capacity() const { return capacity_; }

  // Room for `count` more bytes, which join the content through commit().
  char* prepare(std::size_t count) {
    if (capacity_ - end_ < count) make_room(count);
    return bytes_.get() + end_;
  }
  void commit(std::size_t count) { end_ += count; }

  // Inlined, so that copies of literals become plain stores.
  template <typename... Texts>
  [[gnu::always_inline]] void append(const Texts&... texts) {
    const std::size_t count = (std::string_view(texts).size() + ...);
    char* at = prepare(count);
    ((at = put(at, texts)), ...);
    end_ += count;
  }

  void consume(std::size_t count) {
    begin_ += count;
    if (empty()) clear();
  }
  void clear() { begin_ = end_ = 0; }

  // Gives the memory back if the buffer is empty.
  void shrink() {
    if (empty()) *this = ByteBuffer();
  }

 private:
  [[gnu::always_inline]] static char* put(char* at, std::string_view text) {
    if (!text.empty()) std::memcpy(at, text.data(), text.size());
    return at + text.size();
  }

  [[gnu::noinline]] void make_room(std::size_t count) {
    const std::size_t held = size();
    if (held + count <= capacity_ && begin_ >= held) {
      std::memcpy(bytes_.get(), data(), held);
    } else {
      capacity_ = std::max({held + count, 2 * held, std::size_t{1024}});
      auto larger = std::make_unique_for_overwrite<char[]>(capacity_ + kPadding);
      if (held > 0) std::memcpy(larger.get(), data(), held);
      bytes_ = std::move(larger);
    }
    begin_ = 0;
    end_ = held;
  }

  std::unique_ptr<char[]> bytes_;
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace jobmill
