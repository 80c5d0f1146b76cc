#include "io/errands.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>

namespace jobmill::io {

struct Errands::State {
  std::mutex mutex;  // guards the rest
  std::condition_variable changed;
  Loop* loop = nullptr;  // null once the owner has gone
  std::deque<std::function<Handler()>> waiting;
  bool is_busy = false;
};

Errands::Errands(Loop& loop) : state_(std::make_shared<State>()) {
  state_->loop = &loop;
  thread_ = std::thread([state = state_] { serve(*state); });
}

Errands::~Errands() {
  std::unique_lock lock(state_->mutex);
  state_->loop = nullptr;
  const bool is_busy = state_->is_busy;
  lock.unlock();
  state_->changed.notify_one();
  if (is_busy) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

void Errands::run(std::function<Handler()> work) {
  const std::scoped_lock lock(state_->mutex);
  state_->waiting.push_back(std::move(work));
  state_->changed.notify_one();
}

void Errands::serve(State& state) {
  std::unique_lock lock(state.mutex);
  while (true) {
    state.changed.wait(lock, [&state] { return state.loop == nullptr || !state.waiting.empty(); });
    if (state.loop == nullptr) return;
    const std::function<Handler()> work = std::move(state.waiting.front());
    state.waiting.pop_front();
    state.is_busy = true;
    lock.unlock();
    Handler then = work();
    lock.lock();
    state.is_busy = false;
    if (state.loop != nullptr) state.loop->post(std::move(then));
  }
}

}  // namespace jobmill::io
