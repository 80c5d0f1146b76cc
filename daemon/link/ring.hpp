// One direction of the link: a stream of frames through shared memory, with one writer and one
// reader. While both are awake it takes no system call. An end that is about to sleep raises a
// flag, and the other then rings its bell, a socket whose closing also tells of a death.
#pragma once

#include <atomic>
#include <span>

#include "base/descriptor.hpp"
#include "link/frames.hpp"

namespace jobmill::link {

inline constexpr std::size_t kCacheLine = 64;

// Each field has a cache line of its own, since the two ends write them in turn.
struct RingState {
  alignas(kCacheLine) std::atomic<std::uint64_t> written;  // bytes, ever
  alignas(kCacheLine) std::atomic<std::uint64_t> read;
  alignas(kCacheLine) std::atomic<std::uint32_t> reader_sleeps;
  alignas(kCacheLine) std::atomic<std::uint32_t> writer_sleeps;
};

struct Ring {
  RingState& state;
  std::span<char> bytes;  // whole pages, and a power of two
};

class RingEnd {
 public:
  // Readable when the other end has rung or gone.
  int bell() const { return bell_.get(); }

  // Silences the bell. False once the other end has gone.
  bool answer_bell() const;

 protected:
  RingEnd(Ring ring, Descriptor bell) : ring_(ring), bell_(std::move(bell)) {}

  void wake(std::atomic<std::uint32_t>& sleeps) const;
  std::span<char> from(std::uint64_t position, std::size_t most) const {
    const std::size_t offset = position & (ring_.bytes.size() - 1);
    return ring_.bytes.subspan(offset, std::min(most, ring_.bytes.size() - offset));
  }

  const Ring ring_;

 private:
  const Descriptor bell_;
};

// Takes frames from write_frame(). What the ring has no room for waits in private memory.
class RingWriter : public RingEnd {
 public:
  RingWriter(Ring ring, Descriptor bell) : RingEnd(ring, std::move(bell)) {}

  char* prepare(std::size_t count) {
    return count <= room_.size() ? room_.data() : prepare_slowly(count);
  }
  void commit(std::size_t count) {
    if (count > room_.size()) return commit_slowly(count);
    // The reader's core has these lines, and to wait for each would stall the next lock or fence.
    if (room_.size() > kAhead + kCacheLine) {
      __builtin_prefetch(&room_[kAhead], 1);
      __builtin_prefetch(&room_[kAhead + kCacheLine], 1);
    }
    room_ = room_.subspan(count);
    written_ += count;
  }

  std::size_t unpublished() const { return written_ - published_ + overflow_.size(); }
  bool is_backed_up() const { return !overflow_.empty(); }

  // Lets the reader see what is written. If it is still backed up, the bell will ring for room.
  // Throws Corrupt.
  void publish();

  // Follows publish(). Unlike the rest, any thread may call it at any time.
  void wake_reader() const { wake(ring_.state.reader_sleeps); }

  // Gives the memory back if all has been read.
  void shrink();

 private:
  static constexpr std::size_t kAhead = kKiB;

  char* prepare_slowly(std::size_t count);
  void commit_slowly(std::size_t count);
  void pour();
  std::span<char> find_room() const;

  std::uint64_t written_ = 0;
  std::uint64_t published_ = 0;
  std::span<char> room_;  // empty while there is overflow, which keeps the order
  ByteBuffer overflow_;
};

class RingReader : public RingEnd {
 public:
  // An untrusted writer could change a frame after it was checked, so its frames are copied first.
  enum class Writer { kTrusted, kUntrusted };

  RingReader(Ring ring, Descriptor bell, Writer writer)
      : RingEnd(ring, std::move(bell)), writer_(writer) {}

  // Gives `handle` the next bytes, off which it takes the whole frames. ByteBuffer::kPadding bytes
  // may be read past those of an untrusted writer. Throws Corrupt.
  template <typename Handle>
  void read(Handle&& handle) {
    const std::string_view fresh = next_bytes();
    if (writer_ == Writer::kTrusted && copied_.empty()) {
      std::string_view rest = fresh;
      handle(rest);
      keep(rest, fresh.size());
      return;
    }
    keep(fresh, fresh.size());
    std::string_view rest = copied_.view();
    handle(rest);
    copied_.consume(copied_.size() - rest.size());
  }

  void shrink() { copied_.shrink(); }

  // Any thread may call these. The bell rings for what comes after set_sleeping(true), so ask
  // has_bytes() once more before a sleep.
  bool has_bytes() const { return ring_.state.written != read_.load(std::memory_order_relaxed); }
  void set_sleeping(bool sleeps) const { ring_.state.reader_sleeps = sleeps ? 1 : 0; }

 private:
  std::string_view next_bytes() const;

  // Copies `bytes` out, and gives `count` bytes of the ring back to the writer.
  void keep(std::string_view bytes, std::size_t count);

  const Writer writer_;
  std::atomic<std::uint64_t> read_ = 0;  // the writer could change the shared count
  ByteBuffer copied_;
};

}  // namespace jobmill::link
