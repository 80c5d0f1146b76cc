#include "link/ring.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <array>

namespace jobmill::link {
namespace {

// So that a busy runner leaves the daemon time for others, and what is copied stays in the cache.
constexpr std::size_t kMostInOneRead = 256 * kKiB;

}  // namespace

bool RingEnd::answer_bell() const {
  std::array<char, 256> rings;
  const ssize_t count = ::recv(bell(), rings.data(), rings.size(), MSG_DONTWAIT);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

void RingEnd::wake(std::atomic<std::uint32_t>& sleeps) const {
  if (sleeps != 0 && sleeps.exchange(0) != 0) ::send(bell(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

char* RingWriter::prepare_slowly(std::size_t count) {
  if (overflow_.empty()) room_ = find_room();
  return count <= room_.size() ? room_.data() : overflow_.prepare(count);
}

void RingWriter::commit_slowly(std::size_t count) {
  room_ = {};
  overflow_.commit(count);
  pour();
}

void RingWriter::pour() {
  while (!overflow_.empty()) {
    const std::span<char> room = find_room();
    if (room.empty()) return;
    const std::size_t count = overflow_.view().copy(room.data(), room.size());
    overflow_.consume(count);
    written_ += count;
  }
}

// A false count gives no room, and publish() then reports it.
std::span<char> RingWriter::find_room() const {
  const std::size_t size = ring_.bytes.size();
  return from(written_, size - std::min<std::uint64_t>(written_ - ring_.state.read, size));
}

void RingWriter::publish() {
  if (is_backed_up()) {
    if (written_ - ring_.state.read > ring_.bytes.size()) {
      throw Corrupt("its ring has a false count");
    }
    ring_.state.writer_sleeps = 1;
    pour();
  }
  if (published_ != written_) ring_.state.written = published_ = written_;
}

void RingWriter::shrink() {
  if (is_backed_up() || ring_.state.read != written_) return;
  overflow_.shrink();
  ::madvise(ring_.bytes.data(), ring_.bytes.size(), MADV_REMOVE);
}

std::string_view RingReader::next_bytes() const {
  const std::uint64_t position = read_.load(std::memory_order_relaxed);
  const std::uint64_t count = ring_.state.written - position;
  if (count > ring_.bytes.size()) throw Corrupt("its ring has a false count");
  const std::span<char> bytes =
      from(position, writer_ == Writer::kTrusted ? count : std::min(count, kMostInOneRead));
  return {bytes.data(), bytes.size()};
}

void RingReader::keep(std::string_view bytes, std::size_t count) {
  copied_.append(bytes);
  const std::uint64_t position = read_.load(std::memory_order_relaxed) + count;
  read_.store(position, std::memory_order_relaxed);
  ring_.state.read = position;
  wake(ring_.state.writer_sleeps);
}

}  // namespace jobmill::link
