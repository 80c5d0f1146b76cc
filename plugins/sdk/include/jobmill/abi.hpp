// The interface between a runner and a plugin. It holds only C types, so that the two may come
// from different compilers, and no exception crosses it. Plugins use <jobmill/task.hpp> instead.
//
// The interface only grows, so that a built plugin keeps loading. Host, Plugin, Task and Failure
// may gain members at their end, where zero must mean what happened before. Each side says how
// large its structs are, and the other reads no further. Nothing else here may change.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace jobmill::abi {

// Version 1 had no sizes. An addition changes a size, and leaves the version as it is.
inline constexpr std::uint32_t kVersion = 2;
inline constexpr const char* kEntryPoint = "jobmill_plugin_entry";

// For Host::wait_for_process(), in place of a child that is still to be started.
inline constexpr std::int32_t kProcessToCome = -1;

extern "C" {

struct Text {
  const char* data;
  std::size_t size;
};

enum class Fact : std::int32_t { kRequestId, kCwd, kPrerequisites };
enum class Level : std::int32_t { kDebug, kInfo, kWarning, kError };
enum class Input : std::int32_t { kNotYet, kData, kEnd };
enum class Step : std::int32_t { kAgain, kDone, kFailed };

// What a job can ask of the daemon. The parameters and results are those of the protocol's methods
// `job.*`. A token's result has `socket` and `token`. There may be more in later releases.
enum class Question : std::int32_t {
  kSpawn,
  kGather,
  kOutcomes,
  kCheckpoint,
  kLastCheckpoint,
  kToken
};
enum class Reply : std::int32_t { kDone, kRunEnds, kRefused };
// Gets the result as JSON, or a refusal's message. The text lasts only for the call.
using TakeAnswer = void (*)(void* target, Text answer);

struct Failure {
  Text message;
  bool permanent;
  bool is_exit;  // a command ended with one of the two below
  std::int32_t exit_code;
  std::int32_t signal;
  double retry_after = 0;  // seconds, in place of the backoff
};

// Parsed JSON is a row of these. An object has a string before each value, and ends as an array
// does, with kEnd.
struct Token {
  enum class Type : std::int32_t {
    kNull,
    kBoolean,
    kUnsigned,
    kNegative,
    kDouble,
    kString,
    kArray,
    kObject,
    kEnd,
  };

  Type type;
  std::uint64_t number;  // the value's bits, or a string's length
  const char* text;
};

struct Job;

struct Host {
  void (*set_result)(Job*, Text json);
  void (*fail)(Job*, const Failure*);
  void (*emit)(Job*, Text json);
  void (*progress)(Job*, double fraction, Text note);
  void (*log)(Job*, Level, Text message);
  bool (*cancelled)(Job*);
  void (*resume_after)(Job*, double seconds);
  Text (*fact)(Job*, Fact);
  std::uint32_t (*attempt)(Job*);
  Input (*read_input)(Job*, Text* bytes);
  std::int32_t (*wake_descriptor)(Job*);
  void (*wait_for_process)(Job*, std::int32_t pid);
  double (*kill_grace)(Job*);

  // Calls `take` once, or not at all where the plugin is to parse the text itself.
  void (*parse)(Text json, void (*take)(void* target, const Token*), void* target);

  // A plugin must check that this covers any later member before it uses that member.
  std::size_t size = sizeof(Host);

  Text (*shares)(Job*) = nullptr;  // a line `name=value` for each resource that the job holds
  bool (*wait_for_room)(Job*) = nullptr;
  // It need not call `take`, and may leave a refusal for the job's end. `options` is an object.
  Reply (*spawn)(Job*, Text task, Text args, Text options, TakeAnswer take, void* target) = nullptr;
  Reply (*ask)(Job*, Question, Text params, TakeAnswer take, void* target) = nullptr;
};

struct Task {
  const char* name;
  const char* description;
  void* (*create)(const Host*, Job*, Text args);  // null after Host::fail
  Step (*step)(void* task);
  void (*destroy)(void* task);

  const char* parameters = nullptr;  // a JSON list, as the method `tasks` gives it; null if unknown
};

struct Plugin {
  std::uint32_t version;
  std::uint32_t task_count;
  const Task* tasks;
  const char* (*start)(Text settings);  // null, or why it failed
  void (*stop)();

  // Since version 2. The plugin's Task and Failure have their sizes here, because those of
  // version 1 have no room for one.
  std::size_t size = sizeof(Plugin);
  std::size_t task_size = sizeof(Task);  // also the distance from one of `tasks` to the next
  std::size_t failure_size = sizeof(Failure);
};

}  // extern "C"

inline Text text(std::string_view view) { return {view.data(), view.size()}; }
inline std::string_view view(Text text) { return {text.data, text.size}; }

}  // namespace jobmill::abi
