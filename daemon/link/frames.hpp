// The frames between the daemon and a runner: a header, fixed fields, then texts. Both ends come
// from one build, so fields cross as they lie in memory. Reading checks every length, because a
// plugin can corrupt its runner.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <type_traits>

#include "base/byte_buffer.hpp"
#include "base/units.hpp"

namespace jobmill::link {

// The descriptors that a runner starts with.
inline constexpr int kReadingBellDescriptor = 3;
inline constexpr int kWritingBellDescriptor = 4;
inline constexpr int kTableDescriptor = 5;
inline constexpr int kPluginDescriptor = 6;
inline constexpr int kBoardDescriptor = 7;
inline constexpr int kProgramDescriptor = 8;

inline constexpr std::size_t kMaxFrameFromRunner = kMaxLineBytes + kKiB;
inline constexpr std::size_t kMaxMessageBytes = 4 * kKiB;
inline constexpr std::size_t kMaxBacktraceBytes = 8 * kKiB;

enum class Type : std::uint32_t {
  // To the runner.
  // pool::Settings, kill_grace, stack_size, its row on the board, the plugin's settings as JSON.
  // For a plugin in another language, the last is the interpreter's first message, and then come
  // the interpreter, its script and its folder.
  kSetup,
  kConfigure,  // pool::Settings, kill_grace
  kJob,        // JobFields, request_id, cwd, prerequisites, args, perhaps Terms, shares and token
  kWake,       // the slot's orders have changed
  kPurge,      // jobs have been recalled
  kInput,      // whether it is the last, bytes
  kAnswer,     // abi::Reply, text
  // To the daemon. Each kJob gets exactly one of kSucceeded, kFailed and kDropped.
  kReady,       // a text of frames: a task's name, description, and as JSON defaults, parameters
  kLoadFailed,  // whether to try again, why
  kWarning,     // for the log
  kLastWords,   // why the runner is about to end
  kCredit,      // how many jobs in all the daemon may have sent
  kPoolState,   // Pool::is_held(), Pool::is_stalled()
  kReport,  // pool::Report, a text of frames with a pool::KindReport each; the daemon asks with an
            // empty one
  kStarted,
  kOutput,    // JSON
  kProgress,  // fraction, note
  kLog,       // abi::Level, message
  kBlocked,   // whether it holds a thread
  kWantsInput,
  kSpawn,      // the parameters of job.spawn, which get no answer
  kQuestion,   // abi::Question, its parameters
  kSucceeded,  // JSON
  kFailed,     // FailureFields, message, backtrace
  kDropped,    // recalled, or stopped between steps
};

inline constexpr std::uint32_t kNoRow = UINT32_MAX;

struct JobFields {
  std::uint32_t ticket;
  std::uint32_t task;
  std::uint32_t kind;
  std::uint32_t attempt;
  std::int32_t priority;
  std::uint8_t seat;
  std::uint8_t announces_start;
  std::uint8_t awaits_go;
  std::uint8_t has_terms;
};

// What only some jobs have. Zero stands for none.
struct Terms {
  Duration timeout;
  double cores;
  std::int64_t memory;
  std::uint64_t runs_once;  // it fails if it is interrupted
};

enum class Cause : std::uint32_t { kException, kExit, kTooLarge };

struct FailureFields {
  Cause cause;
  std::uint32_t permanent;
  std::int32_t exit_code;
  std::int32_t signal;
  double retry_after;  // seconds, or zero
};

struct Header {
  std::uint32_t size;  // of what follows
  Type type;
  std::uint32_t slot;
};

class Corrupt : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

template <typename Part>
std::size_t size_of(const Part& part) {
  if constexpr (std::is_convertible_v<Part, std::string_view>) {
    return sizeof(std::uint32_t) + std::string_view(part).size();
  } else {
    return sizeof part;
  }
}

template <typename Part>
[[gnu::always_inline]] inline void put(char*& at, const Part& part) {
  if constexpr (std::is_convertible_v<Part, std::string_view>) {
    const std::string_view text(part);
    put(at, static_cast<std::uint32_t>(text.size()));
    at = std::copy(text.begin(), text.end(), at);
  } else {
    static_assert(std::is_trivially_copyable_v<Part>);
    std::memcpy(at, &part, sizeof part);
    at += sizeof part;
  }
}

}  // namespace detail

// `out` is a ByteBuffer or a RingWriter.
template <typename... Parts>
[[gnu::always_inline]] inline void write_frame(auto& out, Type type, std::uint32_t slot,
                                               const Parts&... parts) {
  const std::size_t size = (std::size_t{0} + ... + detail::size_of(parts));
  char* at = out.prepare(sizeof(Header) + size);
  // Field by field, here and in reading: a wide load of narrow stores stalls the processor.
  detail::put(at, static_cast<std::uint32_t>(size));
  detail::put(at, type);
  detail::put(at, slot);
  (detail::put(at, parts), ...);
  out.commit(sizeof(Header) + size);
}

// One frame's parts, to be taken in order. Throws Corrupt where they run out.
struct Frame {
  Type type;
  std::uint32_t slot;
  std::string_view rest;

  template <typename Fields>
  Fields take() {
    Fields fields;
    std::memcpy(&fields, take_bytes(sizeof fields).begin(), sizeof fields);
    return fields;
  }
  std::string_view take_text() { return take_bytes(take<std::uint32_t>()); }
  bool take_flag() { return take<std::uint8_t>() != 0; }

  std::string_view take_bytes(std::size_t count) {
    if (rest.size() < count) throw Corrupt("a frame is cut short");
    const std::string_view bytes = rest.substr(0, count);
    rest.remove_prefix(count);
    return bytes;
  }
};

// Takes the next frame off `bytes`, if all of it is there.
[[gnu::always_inline]] inline std::optional<Frame> read_frame(std::string_view& bytes,
                                                              std::size_t limit) {
  if (bytes.size() < sizeof(Header)) return std::nullopt;
  Frame whole{{}, 0, bytes};
  const Header header{whole.take<std::uint32_t>(), whole.take<Type>(), whole.take<std::uint32_t>()};
  if (header.size > limit) throw Corrupt("a frame is too long");
  if (whole.rest.size() < header.size) return std::nullopt;
  bytes.remove_prefix(sizeof header + header.size);
  return Frame{header.type, header.slot, whole.rest.substr(0, header.size)};
}

}  // namespace jobmill::link
