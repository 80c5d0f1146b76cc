#include "link/ring.hpp"

#include <gtest/gtest.h>
#include <poll.h>
#include <rapidcheck/gtest.h>
#include <sys/socket.h>

#include <thread>

namespace jobmill::link {
namespace {

using Writer = RingReader::Writer;

constexpr std::size_t kRingBytes = 4 * kKiB;

std::array<int, 2> socket_pair() {
  std::array<int, 2> pair{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data()) != 0) throw_errno("socketpair");
  return pair;
}

bool rings(const RingEnd& end, int milliseconds = 0) {
  pollfd bell{end.bell(), POLLIN, 0};
  return ::poll(&bell, 1, milliseconds) == 1 && end.answer_bell();
}

std::string text_of(std::uint32_t number, std::size_t size) {
  std::string text(size, '\0');
  for (char& byte : text) byte = static_cast<char>(number++);
  return text;
}

struct Link {
  explicit Link(Writer trust) : reader({state, bytes}, Descriptor(bells[1]), trust) {}

  void write(std::string_view text) { write_frame(writer, Type::kOutput, 0, text); }
  void flush() {
    writer.publish();
    writer.wake_reader();
  }
  void read() {
    reader.read([this](std::string_view& frames) {
      while (auto frame = read_frame(frames, UINT32_MAX)) received.emplace_back(frame->take_text());
    });
  }

  RingState state{};
  std::array<char, kRingBytes> bytes{};
  std::array<int, 2> bells = socket_pair();
  RingWriter writer{{state, bytes}, Descriptor(bells[0])};
  RingReader reader;
  std::vector<std::string> received;
};

RC_GTEST_PROP(Ring, FramesOfAnySizeArriveWholeAndInOrder, (bool is_trusted)) {
  Link link(is_trusted ? Writer::kTrusted : Writer::kUntrusted);
  std::vector<std::string> sent;
  const auto any_size = rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, 3 * kRingBytes));
  for (std::uint32_t step = 0; step < 60; ++step) {
    const std::size_t size = *any_size;
    link.write(sent.emplace_back(text_of(step, size % 4 == 0 ? size : size % 200)));
    if (size % 3 == 0) link.flush();
    if (size % 5 < 2) link.read();
  }
  while (link.writer.unpublished() > 0 || link.reader.has_bytes()) {
    link.flush();
    link.read();
  }
  RC_ASSERT(link.received == sent);
}

TEST(Ring, OnlyASleepingReaderIsRungFor) {
  Link link(Writer::kTrusted);
  link.write("awake");
  link.flush();
  EXPECT_FALSE(rings(link.reader));
  link.reader.set_sleeping(true);
  link.write("asleep");
  link.flush();
  EXPECT_TRUE(rings(link.reader));
}

TEST(Ring, EndsThatSleepAtEveryChanceMissNoWake) {
  constexpr std::uint32_t kFrames = 20'000;
  constexpr int kPatience = 60'000;
  Link link(Writer::kUntrusted);
  const std::jthread writing([&link] {
    for (std::uint32_t number = 0; number < kFrames; ++number) {
      link.write(text_of(number, number % 97 == 0 ? 2 * kRingBytes : 8));
      for (link.flush(); link.writer.is_backed_up(); link.flush()) {
        ASSERT_TRUE(rings(link.writer, kPatience));
      }
    }
  });
  while (link.received.size() < kFrames) {
    link.reader.set_sleeping(true);
    ASSERT_TRUE(link.reader.has_bytes() || rings(link.reader, kPatience));
    link.read();
  }
  EXPECT_EQ(link.received.back(), text_of(kFrames - 1, 8));
}

TEST(Ring, FalseCountsReachNoMemoryOutsideIt) {
  Link link(Writer::kUntrusted);
  link.state.written = kRingBytes + 1;
  EXPECT_THROW(link.read(), Corrupt);
  link.state.read = 1;  // more than was written
  link.write("x");
  EXPECT_THROW(link.flush(), Corrupt);
}

TEST(Ring, TheBellTellsThatTheOtherEndHasGone) {
  const Link link(Writer::kTrusted);
  EXPECT_TRUE(link.reader.answer_bell());
  ::shutdown(link.writer.bell(), SHUT_RDWR);
  EXPECT_FALSE(link.reader.answer_bell());
}

}  // namespace
}  // namespace jobmill::link
