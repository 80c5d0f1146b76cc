// What a runner and an interpreter say to each other: JSON arrays, one a line, on the interpreter's
// descriptor 3. Its descriptor 4 has the plugin's source, and on 5 it may leave a backtrace.
//
// To the interpreter, after one object that says what to load:
//   ["add", thread], ["dismiss", thread]   Thread 0 is always there, and thread -1 is the loop.
//   ["run", thread, task, [job…], bytes]   So many bytes follow, a line for each job:
//                                          [request_id, attempt, args, details]
//   ["recall", thread]                     Return the jobs of its batch that have not begun.
//   ["cancel", job], ["forget", job]       The second follows once the job has ended.
//   ["answer", job, reply, result]         One for each question, in order.
//   ["ping", 0 or -1]                      Answer from the reading thread, or from the loop.
//
// From the interpreter, each is [kind, number, payload], with no space between the three.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <jobmill/abi.hpp>
#include "link/frames.hpp"

namespace jobmill::foreign {

using ThreadNumber = std::int32_t;
inline constexpr ThreadNumber kMainThread = 0;
inline constexpr ThreadNumber kLoopThread = -1;

struct Message {
  enum class Kind {
    // About the interpreter, or the thread whose number it has.
    kReady,
    kRefused,
    kThread,  // it is there, or with null could not be made
    kIdle,    // it has ended its batch
    kPong,    // the payload is the job that has the loop, if that is known
    // About the job whose number it has.
    kDone,
    kFailed,
    kReturned,
    kOutput,
    kProgress,
    kLog,
    kChild,     // a spawn that gets no answer
    kRoom,      // a question that is answered once the job may say more
    kQuestion,  // one for the daemon
  };

  Kind kind;
  std::int64_t number;
  std::string_view payload;  // not checked
  abi::Question question{};

  bool is_about_job() const { return kind >= Kind::kDone; }
};

// All of these throw link::Corrupt.
Message read_message(std::string_view line);

// Where a task's jobs run: on any free thread, on the loop, or on the main thread of a process
// that runs nothing else.
enum class Way : std::uint8_t { kThread, kLoop, kAlone };

struct TaskEntry {
  std::string name;
  std::string description;
  std::string defaults;    // JSON
  std::string parameters;  // likewise
  Way way = Way::kThread;
};

struct Catalogue {
  std::vector<TaskEntry> tasks;
  bool holds_connections = false;  // each thread has its own to a database

  bool has_tasks_of(const Catalogue& other) const;
};
Catalogue read_catalogue(std::string_view payload);

struct Refusal {
  std::string message;
  bool is_final = false;
};
Refusal read_refusal(std::string_view payload);

struct Failure {
  link::FailureFields fields{};
  std::string message;
  std::string backtrace;
};
Failure read_failure(std::string_view payload);

// Of kProgress and kLog.
struct Remark {
  double number = 0;
  std::string text;
};
Remark read_remark(std::string_view payload);

// A list of exactly as many whole numbers as there is room for. False for null.
bool read_numbers(std::string_view payload, std::span<std::uint64_t> numbers);

}  // namespace jobmill::foreign
