// A plugin as another release's SDK would build it. It declares version 1 of the interface itself,
// so these structs must never follow a change in the SDK. With GROWN it is a plugin of version 2
// from a later release, whose structs have members that this one does not know.
#include <array>
#include <cstddef>
#include <cstdint>

namespace {

struct Text {
  const char* data;
  std::size_t size;
};

struct Failure {
  Text message;
  bool permanent;
  bool is_exit;
  std::int32_t exit_code;
  std::int32_t signal;
#ifdef GROWN
  double retry_after = 0;
  std::int64_t unknown = -1;
#endif
};

struct Host {
  void (*set_result)(void* job, Text json);
  void (*fail)(void* job, const Failure*);
  std::array<void (*)(), 6> from_emit_to_fact;
  std::uint32_t (*attempt)(void* job);
  std::array<void (*)(), 3> from_read_input_to_wait_for_process;
  double (*kill_grace)(void* job);
  void (*parse)(Text json, void (*take)(void* target, const void* tokens), void* target);
};

struct Task {
  const char* name;
  const char* description;
  void* (*create)(const Host*, void* job, Text args);
  std::int32_t (*step)(void* task);
  void (*destroy)(void* task);
#ifdef GROWN
  const char* parameters = nullptr;
  std::int64_t unknown = -1;
#endif
};

struct Plugin {
  std::uint32_t version;
  std::uint32_t task_count;
  const Task* tasks;
  const char* (*start)(Text settings);
  void (*stop)();
#ifdef GROWN
  std::size_t size = sizeof(Plugin);
  std::size_t task_size = sizeof(Task);
  std::size_t failure_size = sizeof(Failure);
  std::int64_t unknown = -1;
#endif
};

#ifdef GROWN
constexpr std::uint32_t kVersion = 2;
#else
constexpr std::uint32_t kVersion = 1;
#endif

// It gives back its arguments only if the host's later functions are where they used to be.
void* mirror(const Host* host, void* job, Text args) {
  host->parse(args, [](void*, const void*) {}, nullptr);
  if (host->attempt(job) == 1 && host->kill_grace(job) > 0) host->set_result(job, args);
  return job;
}

void* refuse(const Host* host, void* job, Text /*args*/) {
  const Failure failure{{"refused", 7}, false, true, 3, 0};
  host->fail(job, &failure);
  return nullptr;
}

std::int32_t finish(void* /*task*/) { return 1; }
void destroy(void* /*task*/) {}

constexpr std::array kTasks{Task{"mirror", "", mirror, finish, destroy},
                            Task{"refuse", "", refuse, finish, destroy}};
constexpr Plugin kPlugin{kVersion, kTasks.size(), kTasks.data(),
                         [](Text) -> const char* { return nullptr; }, [] {}};

}  // namespace

extern "C" [[gnu::visibility("default")]] const void* jobmill_plugin_entry() { return &kPlugin; }
