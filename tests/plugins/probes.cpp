// Tasks that behave, and misbehave, on request.
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <bit>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <numeric>
#include <set>
#include <thread>

#include "gate.hpp"
#include "link/table.hpp"

using nlohmann::json;

[[gnu::noinline, gnu::no_sanitize("undefined")]] static void write_through_null() {
  volatile int* volatile nowhere = nullptr;
  *nowhere = 1;
}

// NOLINTNEXTLINE(misc-no-recursion)
[[gnu::noinline]] static int recurse(int depth) {
  std::array<volatile int, 256> frame{depth};  // so that the stack ends before a sanitizer's own
  return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

namespace {

class Probe : public jobmill::Task {
 public:
  explicit Probe(const json& given) : args(given) { trace(args, request_id()); }

 protected:
  const json& args;
};

std::string all_bytes() {
  std::string bytes;
  for (int byte = 1; byte <= 256; ++byte) bytes += static_cast<char>(byte);
  return bytes;
}

// Waits at its gate, then tells what it knows.
class Hold : public Probe {
 public:
  using Probe::Probe;
  bool run() override {
    if (args.contains("say")) emit(args["say"]);
    if (args.contains("note")) progress(0.5, args["note"].get<std::string>());
    if (args.contains("log")) log().warn(args["log"].get<std::string>());
    pass_gate(args, *this);
    set_result({{"pid", ::getpid()}, {"args", args}, {"prerequisites", prerequisites()}});
    return true;
  }
};
JOBMILL_TASK(Hold, "hold");
JOBMILL_TASK(Hold, "hold_too");

// Emits `count` pieces of `size` bytes, in one step or in a step each.
class Stream : public Probe {
 public:
  using Probe::Probe;
  bool run() override {
    const std::string piece = '"' + std::string(args.value("size", 1), 'x') + '"';
    while (sent_ < args.at("count") && !cancelled()) {
      emit(jobmill::RawJson{piece});
      ++sent_;
      if (args.value("stepwise", false)) return false;
    }
    set_result(sent_);
    return true;
  }

 private:
  long sent_ = 0;
};
JOBMILL_TASK(Stream, "stream");

// Asks for input, waits at its gate, and only then makes its wake descriptor.
class Listen : public Probe {
 public:
  using Probe::Probe;
  bool run() override {
    read_input();
    emit("asked");
    pass_gate(args, *this);
    pollfd wake{wake_descriptor(), POLLIN, 0};
    trace(args, ::poll(&wake, 1, 0) == 1 ? "signalled" : "quiet");
    return true;
  }
};
JOBMILL_TASK(Listen, "listen");

class Nap : public Probe {
 public:
  using Probe::Probe;
  bool run() override {
    resume_after(std::chrono::milliseconds(args.at("ms")));
    return std::exchange(slept_, true);
  }

 private:
  bool slept_ = false;
};
JOBMILL_TASK(Nap, "nap");

// Computes for `ms`, or for ever, and never looks at cancelled().
class Spin : public Probe {
 public:
  using Probe::Probe;
  bool run() override {
    if (args.contains("pids")) std::ofstream(args["pids"], std::ios::app) << ::getpid() << "\n";
    const auto length = std::chrono::milliseconds(args.value("ms", 3'600'000));
    const auto end = std::chrono::steady_clock::now() + length;
    while (std::chrono::steady_clock::now() < end) continue;
    return true;
  }
};
JOBMILL_TASK(Spin, "spin");

// Fails in the way named by `how`, on attempts up to `attempts`.
class Fail : public Probe {
 public:
  explicit Fail(const json& given) : Probe(given), how_(given.value("how", "throw")) {
    if (how_ == "constructor") throw std::runtime_error("no object today");
  }
  ~Fail() noexcept(false) override {
    if (how_ == "destructor") throw std::runtime_error("too late");
  }

  bool run() override {
    pass_gate(args, *this);
    if (attempt() > args.value("attempts", 1'000'000)) return true;
    if (how_ == "throw") throw std::runtime_error(args.value("message", "it broke"));
    if (how_ == "permanent") throw jobmill::PermanentError("never again");
    if (how_ == "int") throw 42;             // NOLINT(bugprone-std-exception-baseclass)
    if (how_ == "bytes") throw all_bytes();  // NOLINT(bugprone-std-exception-baseclass)
    if (how_ == "segfault") write_through_null();
    if (how_ == "thread") std::thread(write_through_null).join();
    if (how_ == "abort") std::abort();
    if (how_ == "overflow") set_result(recurse(0));
    if (how_ == "exit") std::exit(7);
    if (how_ == "_exit") ::_exit(0);
    if (how_ == "sigkill") ::raise(SIGKILL);
    if (how_ == "daemon") kill_daemon();
    if (how_ == "link") scribble_on_link();
    if (how_ == "room") shared_memory().to_runner.read = UINT64_MAX / 2;
    return true;
  }

 private:
  static void kill_daemon() {
    ::kill(::getppid(), SIGKILL);
    ::pause();
  }

  static jobmill::link::Table::Head& shared_memory() {
    std::ifstream maps("/proc/self/maps");
    std::string line;
    while (std::getline(maps, line) && !line.contains("jobmill-table")) continue;
    return *std::bit_cast<jobmill::link::Table::Head*>(std::stoul(line, nullptr, 16));
  }

  static void scribble_on_link() {
    auto& head = shared_memory();
    do {
      head.to_daemon.written = UINT64_MAX;
    } while (::write(jobmill::link::kWritingBellDescriptor, "", 1) == 1);
  }

  std::string how_;
};
JOBMILL_TASK(Fail, "fail");

// Its child reports, and then returns as if it were the task.
class Fork : public jobmill::Task {
 public:
  bool run() override {
    const pid_t child = ::fork();
    if (child == 0) {
      emit("child");
      log().warn("child");
    }
    set_result(child > 0 && ::waitpid(child, nullptr, 0) == child);
    return true;
  }
};
JOBMILL_TASK(Fork, "fork");

class Bytes : public jobmill::Task {
 public:
  bool run() override {
    emit(all_bytes());
    set_result({{"bytes", jobmill::bytes_to_json(all_bytes())}});
    return true;
  }
};
JOBMILL_TASK(Bytes, "bytes");

// Gives `text`, repeated `times`, as raw JSON.
class Raw : public Probe {
 public:
  using Probe::Probe;
  bool run() override {
    std::string text;
    for (int left = args.value("times", 1); left > 0; --left) text += args.at("text");
    if (args.value("emit", false)) emit(jobmill::RawJson{text});
    set_result(jobmill::RawJson{text});
    return true;
  }
};
JOBMILL_TASK(Raw, "raw");

json sum(const std::map<std::string, std::vector<int>>& lists, const json& start) {
  int total = start;
  for (const auto& list : lists) total = std::reduce(list.second.begin(), list.second.end(), total);
  return total;
}
JOBMILL_FUNCTION(sum, "sum");

enum class Fit { kCover, kContain };
NLOHMANN_JSON_SERIALIZE_ENUM(Fit, {{Fit::kCover, "cover"}, {Fit::kContain, "contain"}})

struct Shape {
  int width = 100;
  Fit fit = Fit::kCover;
  unsigned quality = 80;
  float scale = 1;
  std::set<int> pages;
  std::array<int, 2> corner{};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Shape, width, fit, quality, scale, pages, corner)

int width_of(const Shape& shape) { return shape.width; }
JOBMILL_FUNCTION(width_of, "width_of", "shape");

// It can be read from JSON, but not written.
struct Length {
  std::size_t letters = 0;
};
void from_json(const json& text, Length& length) { length.letters = text.dump().size(); }

std::size_t length_of(const std::vector<Length>& all) { return all.at(0).letters; }
JOBMILL_FUNCTION(length_of, "length_of");

json ratio(float top, float bottom) { return {{"ratio", std::log(top) / bottom}}; }
JOBMILL_FUNCTION(ratio, "ratio");

bool write_to_name(const std::string& name) { return std::ofstream(name).good(); }
JOBMILL_FUNCTION(write_to_name, "write_to_name", "out");

bool write_to_path(const std::filesystem::path& path) { return std::ofstream(path).good(); }
JOBMILL_FUNCTION(write_to_path, "write_to_path", "out");

int leak(std::size_t mebibytes) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
  const void* block = ::mmap(nullptr, mebibytes << 20, PROT_READ | PROT_WRITE, flags, -1, 0);
  return block != MAP_FAILED ? ::getpid() : 0;
}
JOBMILL_FUNCTION(leak, "leak", "mebibytes");

}  // namespace
