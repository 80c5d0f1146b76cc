#include "io/log.hpp"

#include <spdlog/async.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <syslog.h>

#include <future>
#include <jobmill/bytes.hpp>

#include "base/rfc3339.hpp"
#include "base/text.hpp"

namespace jobmill::log {
namespace {

constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                             spdlog::level::err};
constexpr std::array kPriorities{LOG_DEBUG, LOG_INFO, LOG_WARNING, LOG_ERR};
constexpr std::array kLevelNames{"debug", "info", "warning", "error"};

bool stderr_is_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status{};
  return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
         fmt::format("{}:{}", status.st_dev, status.st_ino) == stream;
}

// Lines are written on a thread of their own, so that a reader who stalls holds up no job.
struct Output {
  static constexpr std::size_t kMostQueuedLines = 512;

  using Thread = decltype(spdlog::thread_pool());

  static Thread start_thread() {
    spdlog::init_thread_pool(kMostQueuedLines, 1);
    auto started = spdlog::thread_pool();
    spdlog::shutdown();  // spdlog gives up its share, so that only flush() ends the thread
    return started;
  }

  Thread thread = start_thread();
  std::shared_ptr<spdlog::logger> logger =
      std::make_shared<spdlog::async_logger>("", std::make_shared<spdlog::sinks::stderr_sink_mt>(),
                                             thread, spdlog::async_overflow_policy::overrun_oldest);
  const bool to_journal = stderr_is_journal();
  std::atomic<bool> json = false;
};

Output& output() {
  static Output* const instance = [] {
    auto* made = new Output;  // never destroyed, since that would wait for the reader
    made->logger->set_pattern("%v");
    return made;
  }();
  return *instance;
}

std::string timestamp() { return format_rfc3339(wall_now(), TimeDigits::kMilliseconds); }

}  // namespace

void configure(const std::string& level, bool json) {
  output().logger->set_level(spdlog::level::from_str(level));
  output().json = json;
}

void write(Level level, std::string_view message, Subject subject) {
  const auto index = static_cast<std::size_t>(level);
  if (!output().logger->should_log(kLevels[index])) return;
  std::string line = output().to_journal ? fmt::format("<{}>", kPriorities[index]) : "";
  if (output().json) {
    line += fmt::format(R"({{"time":"{}","level":"{}","message":{})", timestamp(),
                        kLevelNames[index], json_string(message));
    if (!subject.task.empty()) {
      line += fmt::format(R"(,"task":{},"request_id":{})", json_string(subject.task),
                          json_string(subject.request_id));
    }
    line += '}';
  } else {
    if (!output().to_journal) line += fmt::format("{} {}: ", timestamp(), kLevelNames[index]);
    if (!subject.task.empty()) {
      line += fmt::format("{} {}: ", printable(subject.task), quoted_name(subject.request_id));
    }
    line += printable(message);
  }
  output().logger->log(kLevels[index], line);
}

bool flush() {
  // The pool's end waits for its queue.
  auto finished = std::make_shared<std::promise<void>>();
  const auto done = finished->get_future();
  std::thread([thread = std::move(output().thread), finished]() mutable {
    thread.reset();
    finished->set_value();
  }).detach();
  return done.wait_for(std::chrono::seconds(1)) == std::future_status::ready;
}

bool Throttle::has_room() {
  const Instant now = Clock::now();
  allowance_ =
      std::min(burst_, allowance_ + to_seconds(now - std::exchange(last_, now)) * each_second_);
  if (allowance_ < 1) ++dropped_;
  return allowance_ >= 1;
}

void Throttle::write(Level level, std::string_view message, Subject subject) {
  if (!has_room()) return;
  --allowance_;
  if (const std::size_t dropped = std::exchange(dropped_, 0)) {
    log::write(level, fmt::format("{} ({} such lines before it were left out)", message, dropped),
               subject);
  } else {
    log::write(level, message, subject);
  }
}

}  // namespace jobmill::log
