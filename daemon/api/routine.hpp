// A coroutine that starts when it is awaited, and gives a value or throws. Destroying it ends it
// wherever it waits.
#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

namespace jobmill::api {

template <typename Value>
struct Returns {
  void return_value(Value given) { value = std::move(given); }
  Value take() { return std::move(*value); }

  std::optional<Value> value;
};

template <>
struct Returns<void> {
  void return_void() {}
  void take() {}
};

template <typename Value = void>
class [[nodiscard]] Routine {
 public:
  struct Promise;
  using Handle = std::coroutine_handle<Promise>;
  using promise_type = Promise;  // NOLINT(readability-identifier-naming): the language's name

  struct HandBack : std::suspend_always {
    std::coroutine_handle<> await_suspend(Handle ended) noexcept { return ended.promise().parent; }
  };

  struct Promise : Returns<Value> {
    Routine get_return_object() { return Routine(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    HandBack final_suspend() noexcept { return {}; }
    void unhandled_exception() { thrown = std::current_exception(); }

    std::coroutine_handle<> parent = std::noop_coroutine();
    std::exception_ptr thrown;
  };

  Routine(Routine&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Routine() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return false; }

  Handle await_suspend(std::coroutine_handle<> parent) {
    handle_.promise().parent = parent;
    return handle_;
  }

  Value await_resume() {
    if (handle_.promise().thrown) std::rethrow_exception(handle_.promise().thrown);
    return handle_.promise().take();
  }

  Handle handle() const { return handle_; }

 private:
  explicit Routine(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace jobmill::api
