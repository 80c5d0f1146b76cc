// Shared memory that carries large texts one way, beside the link. A socket would allocate, clear
// and fill pages for each. The frame holds only a Parcel, and a text that does not fit stays in
// the frame. Parcels are read in the order in which they were put.
#pragma once

#include <array>
#include <atomic>

#include "link/frames.hpp"

namespace jobmill::link {

struct Parcel {
  std::uint32_t position = 0;
  std::uint32_t size = 0;  // zero if the text is in the frame
};

class Ring {
 public:
  // Leaves `text` empty if it took it.
  Parcel put(std::string_view& text) {
    if (text.size() < kSmallest || text.size() > kBytes / 2) return {};
    const auto size = static_cast<std::uint32_t>(text.size());
    std::uint32_t position = written_;
    if (position % kBytes + size > kBytes) position += kBytes - position % kBytes;
    if (position + size - read_.load(std::memory_order_acquire) > kBytes) return {};
    std::exchange(text, {}).copy(&bytes_[position % kBytes], size);
    written_ = position + size;
    return {position, size};
  }

  // The other side can still write here, so a parcel is copied out before anything looks at it.
  void take(Parcel parcel, char* target) {
    if (parcel.size > kBytes - parcel.position % kBytes) throw Corrupt("a parcel is out of bounds");
    std::memcpy(target, &bytes_[parcel.position % kBytes], parcel.size);
    read_.store(parcel.position + parcel.size, std::memory_order_release);
  }

  static constexpr std::uint32_t kBytes = 4 * kMiB;

 private:
  static constexpr std::size_t kSmallest = 8 * kKiB;

  std::uint32_t written_;  // both count round and round
  std::atomic<std::uint32_t> read_;
  std::array<char, kBytes> bytes_;
};

}  // namespace jobmill::link
