// Collects a plugin's tasks while it loads, and presents them through the C interface.
#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <functional>
#include <jobmill/parameters.hpp>
#include <jobmill/task_base.hpp>
#include <memory>
#include <utility>
#include <vector>

namespace jobmill {
namespace detail {

struct Access {
  static Binding binding(const Task& task) { return task.binding_; }
};

struct Registry {
  using Lister = std::function<std::optional<std::vector<Parameter>>()>;

  std::vector<abi::Task> tasks;
  // By task. They may run the plugin's own code, so they wait until all its globals are made.
  std::map<std::string, Lister> parameter_listers;
  std::map<std::string, std::string> parameter_texts;
  std::shared_ptr<void> (*make_state)(const nlohmann::json&) = nullptr;
  std::shared_ptr<void> state;
  const std::type_info* state_type = nullptr;
  std::string start_error;
};

[[gnu::visibility("hidden")]] inline Registry& registry() {
  static Registry instance;
  return instance;
}

inline std::string describe_current_exception() {
  try {
    throw;
  } catch (const std::exception& error) {
    return error.what();
  } catch (const std::string& text) {
    return text;
  } catch (const RunEnds&) {
    return "its run was told to end";
  } catch (const char* text) {
    return text;
  } catch (...) {
    const std::type_info* type = __cxxabiv1::__cxa_current_exception_type();
    const char* mangled = type != nullptr ? type->name() : "unknown";
    const std::unique_ptr<char, void (*)(void*)> name(
        __cxxabiv1::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
    return std::string("an exception of type ") + (name ? name.get() : mangled);
  }
}

inline void report_current_exception(Binding binding) {
  const std::string message = describe_current_exception();
  abi::Failure failure{abi::text(message), false, false, 0, 0};
  try {
    throw;
  } catch (const ExitError& error) {
    failure = {failure.message, false, true, error.exit_code, error.signal};
  } catch (const RetryAfter& error) {
    constexpr double kAtOnce = 1e-9;  // since zero stands for none
    failure.retry_after = std::max(kAtOnce, error.delay.count());
  } catch (const PermanentError&) {
    failure.permanent = true;
  } catch (...) {
    failure.permanent = false;
  }
  binding.host->fail(binding.job, &failure);
}

// A task may keep a reference to its arguments, so they live as long as it does.
struct Instance {
  virtual ~Instance() = default;
  virtual Task& task() = 0;
  nlohmann::json args;
};

template <typename Class>
struct InstanceOf final : Instance {
  ~InstanceOf() noexcept override = default;
  Task& task() override { return *object; }
  std::optional<Class> object;
};

template <typename Class>
void* create_task(const abi::Host* host, abi::Job* job, abi::Text args) noexcept {
  constructing = {host, job};
  try {
    auto instance = std::make_unique<InstanceOf<Class>>();
    if constexpr (std::is_constructible_v<Class, const nlohmann::json&>) {
      instance->args = parse(*host, abi::view(args));
      instance->object.emplace(std::as_const(instance->args));
    } else if constexpr (std::is_constructible_v<Class, RawJson>) {
      instance->object.emplace(RawJson{abi::view(args)});
    } else {
      instance->object.emplace();
    }
    return static_cast<Instance*>(instance.release());
  } catch (...) {
    report_current_exception({host, job});
    return nullptr;
  }
}

// Tells this_job() whose step the thread runs.
class Stepping {
 public:
  explicit Stepping(Task& task) : outer_(std::exchange(current, &task)) {}
  Stepping(const Stepping&) = delete;
  Stepping& operator=(const Stepping&) = delete;
  ~Stepping() { current = outer_; }

  static inline thread_local Task* current = nullptr;

 private:
  Task* const outer_;
};

inline abi::Step step_task(void* pointer) noexcept {
  Task& task = static_cast<Instance*>(pointer)->task();
  const Stepping stepping(task);
  try {
    return task.run() ? abi::Step::kDone : abi::Step::kAgain;
  } catch (...) {
    report_current_exception(Access::binding(task));
    return abi::Step::kFailed;
  }
}

inline void destroy_task(void* pointer) noexcept { delete static_cast<Instance*>(pointer); }

template <typename Class>
bool register_task(const char* name, const char* description = "") {
  constexpr bool is_task = std::is_convertible_v<Class*, Task*>;
  constexpr bool has_run = !std::is_abstract_v<Class>;
  constexpr bool can_make = std::is_constructible_v<Class, const nlohmann::json&> ||
                            std::is_constructible_v<Class, RawJson> ||
                            std::is_default_constructible_v<Class>;
  static_assert(is_task, "JOBMILL_TASK: the class must derive publicly from jobmill::Task");
  static_assert(has_run, "JOBMILL_TASK: the class must define `bool run() override`");
  static_assert(!has_run || can_make,
                "JOBMILL_TASK: the class needs a public constructor that takes "
                "`const nlohmann::json&`, `jobmill::RawJson` or nothing");
  if constexpr (is_task && can_make) {
    registry().tasks.push_back({name, description, create_task<Class>, step_task, destroy_task});
  }
  return true;
}

inline bool describe(std::string_view name, const char* description) {
  for (abi::Task& task : registry().tasks) {
    if (task.name == name) task.description = description;
  }
  return true;
}

template <typename... Each>
bool declare_parameters(const char* task, Each... each) {
  registry().parameter_listers[task] =
      [all = std::vector<Parameter>{Parameter(std::move(each))...}] { return all; };
  return true;
}

template <typename Struct>
bool declare_members(const char* task) {
  registry().parameter_listers[task] = members_of<Struct>;
  return true;
}

inline void list_parameters() {
  Registry& plugin = registry();
  for (abi::Task& task : plugin.tasks) {
    const auto lister = plugin.parameter_listers.find(task.name);
    if (lister == plugin.parameter_listers.end()) continue;
    if (const auto parameters = lister->second()) {
      task.parameters = (plugin.parameter_texts[task.name] = parameters_json(*parameters)).c_str();
    }
  }
}

template <typename State>
bool register_state() {
  constexpr bool takes_settings = std::is_constructible_v<State, const nlohmann::json&>;
  static_assert(takes_settings || std::is_default_constructible_v<State>,
                "JOBMILL_PLUGIN: the class needs a public constructor that takes "
                "`const nlohmann::json&` or nothing");
  registry().state_type = &typeid(State);
  registry().make_state = []([[maybe_unused]] const nlohmann::json& settings) {
    if constexpr (takes_settings) {
      return std::shared_ptr<void>(std::make_shared<State>(settings));
    } else {
      return std::shared_ptr<void>(std::make_shared<State>());
    }
  };
  return true;
}

inline const char* start_plugin(abi::Text settings) noexcept {
  Registry& plugin = registry();
  try {
    if (plugin.make_state != nullptr) {
      static nlohmann::json kept;  // the state may refer to it
      kept = nlohmann::json::parse(abi::view(settings));
      plugin.state = plugin.make_state(kept);
    }
    return nullptr;
  } catch (...) {
    plugin.start_error = describe_current_exception();
    return plugin.start_error.c_str();
  }
}

inline void stop_plugin() noexcept { registry().state.reset(); }

}  // namespace detail

// The job whose step this thread runs, for a plain function. Pass it on to any helper thread.
inline Task& this_job() {
  Task* const task = detail::Stepping::current;
  if (task == nullptr) throw std::logic_error("this_job() needs the thread that runs a job's step");
  return *task;
}

// The object that JOBMILL_PLUGIN made. Workers share it, so it must be safe across threads.
template <typename State>
State& plugin_state() {
  const detail::Registry& plugin = detail::registry();
  if (!plugin.state || *plugin.state_type != typeid(State)) {
    throw PermanentError("plugin_state() needs JOBMILL_PLUGIN with the same class");
  }
  return *static_cast<State*>(plugin.state.get());
}

}  // namespace jobmill

extern "C" [[gnu::visibility("default"), gnu::used]] inline const jobmill::abi::Plugin*
jobmill_plugin_entry() {
  namespace detail = jobmill::detail;
  static jobmill::abi::Plugin plugin;
  detail::list_parameters();
  const auto& tasks = detail::registry().tasks;
  plugin = {jobmill::abi::kVersion, static_cast<std::uint32_t>(tasks.size()), tasks.data(),
            detail::start_plugin, detail::stop_plugin};
  return &plugin;
}
