// A task that keeps its own account of its runs, to hold against the daemon's.
#include <fcntl.h>
#include <unistd.h>

#include <jobmill/task.hpp>

namespace {

using nlohmann::json;

// The Adler-32 of the value as compact JSON with sorted keys.
std::uint32_t digest(const json& value) {
  constexpr std::uint32_t kModulus = 65521;
  std::uint32_t low = 1;
  std::uint32_t high = 0;
  for (const unsigned char byte : value.dump()) {
    low = (low + byte) % kModulus;
    high = (high + low) % kModulus;
  }
  return high << 16U | low;
}

// One write, so that the lines of different threads and runners do not mix.
void append(const std::string& path, const std::string& line) {
  const int file = ::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  const bool written = ::write(file, line.data(), line.size()) == std::ssize(line);
  ::close(file);
  if (!written) throw jobmill::PermanentError("cannot append to " + path);
}

// Appends what it was given to `log`, sleeps for `ms`, and fails on attempts up to `fail`.
// Its value is the digest of its arguments.
class Witness : public jobmill::Task {
 public:
  explicit Witness(json args) : args_(std::move(args)) {}

  bool run() override {
    const json parent = take_parent();
    json values = json::array();
    for (const json& outcome : prerequisites()) values.push_back(outcome.at("value"));
    const std::uint32_t seen = digest(args_);
    const json line{{"request_id", request_id()}, {"attempt", attempt()}, {"digest", seen},
                    {"daemon", ::getppid()},      {"parent", parent},     {"values", values}};
    // The break comes first, so that a line which a kill has cut short spoils no other.
    append(args_.at("log"), "\n" + line.dump());

    if (args_.contains("ms")) ::usleep(1000 * args_["ms"].get<unsigned>());
    if (attempt() <= args_.value("fail", 0)) throw std::runtime_error("as it was told to");
    set_result(seen);
    return true;
  }

 private:
  // Removes what the daemon adds to the arguments of a callback, and sums it up.
  json take_parent() {
    if (!args_.contains("job")) return nullptr;
    const json record = std::move(args_["job"]);
    args_.erase("job");
    return {record.at("request_id"), record.at("state"), digest(record.at("args"))};
  }

  json args_;
};
JOBMILL_TASK(Witness, "witness");

}  // namespace
