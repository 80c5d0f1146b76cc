#include "io/loop.hpp"

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/spinner.hpp"

namespace jobmill::io {

namespace asio = boost::asio;
using boost::system::error_code;

struct Loop::State {
  void await_signal(Loop& loop) {
    signals.async_wait([this, &loop](error_code error, int signal) {
      if (error) return;
      await_signal(loop);
      loop.dispatch([&] { on_signal(signal); });
    });
  }

  void end_round() {
    round_is_open = false;
    for (Source* source : sources) {
      if (!source->has_work()) continue;
      before_event();
      source->work();
    }
    after_events();
  }

  bool serve_sources() {
    if (std::ranges::none_of(sources, &Source::has_work)) return false;
    end_round();
    return true;
  }

  void sleep() {
    for (Source* source : sources) source->set_sleeping(true);
    if (std::ranges::none_of(sources, &Source::has_work)) context.run_one();
    for (Source* source : sources) source->set_sleeping(false);
  }

  asio::io_context context{1};
  asio::signal_set signals{context};
  std::function<void(int)> on_signal;
  Handler before_event;
  Handler after_events;
  std::vector<Source*> sources;
  bool round_is_open = false;
  bool end_is_posted = false;
};

Loop::Loop() : state_(std::make_unique<State>()) {}

Loop::~Loop() = default;

void Loop::run(Handler before_event, Handler after_events) {
  state_->before_event = std::move(before_event);
  state_->after_events = std::move(after_events);
  asio::io_context& events = state_->context;
  events.restart();
  const auto busy = asio::make_work_guard(events);
  Spinner spinner;
  const auto advance = [&] {
    return state_->serve_sources() || events.poll_one() > 0 || events.stopped();
  };
  post([] {});
  while (!events.stopped()) {
    events.poll();
    if (!state_->serve_sources() && !spinner.spin(advance)) state_->sleep();
    // An event that had to be waited for seldom has company, so it does not wait for any.
    if (state_->round_is_open && !events.stopped()) state_->end_round();
  }
}

void Loop::stop() { state_->context.stop(); }

void Loop::post(Handler handler) {
  asio::post(state_->context, [this, handler = std::move(handler)] { dispatch(handler); });
}

void Loop::add(Source& source) { state_->sources.push_back(&source); }

void Loop::remove(Source& source) { std::erase(state_->sources, &source); }

void Loop::on_signals(const std::vector<int>& signals, std::function<void(int)> handler) {
  for (const int signal : signals) state_->signals.add(signal);
  state_->on_signal = std::move(handler);
  state_->await_signal(*this);
}

asio::io_context& Loop::context() { return state_->context; }

void Loop::dispatch(const Handler& handler) {
  state_->before_event();
  handler();
  state_->round_is_open = true;
  if (state_->end_is_posted) return;
  state_->end_is_posted = true;
  asio::post(state_->context, [this] {
    state_->end_is_posted = false;
    if (state_->round_is_open) state_->end_round();
  });
}

struct Timer::State {
  Loop& loop;
  Handler handler;
  asio::steady_timer timer{loop.context()};
  Instant due = Instant::max();
  std::uint64_t starts = 0;  // tells a wait that was replaced after it had already ended
};

Timer::Timer(Loop& loop, Handler handler) : state_(new State{loop, std::move(handler)}) {}

Timer::~Timer() { cancel(); }

void Timer::start_at(Instant time) {
  state_->due = time;
  state_->timer.expires_at(time);
  state_->timer.async_wait([state = state_, start = ++state_->starts](error_code) {
    if (state->starts != start) return;
    state->due = Instant::max();
    state->loop.dispatch(state->handler);
  });
}

void Timer::cancel() {
  ++state_->starts;
  state_->due = Instant::max();
  state_->timer.cancel();
}

bool Timer::pending() const { return state_->due != Instant::max(); }

void Timer::fire_by(Instant time) {
  if (time < state_->due) start_at(time);
}

struct Watch::State {
  Loop& loop;
  std::function<void(Event)> handler;
  asio::posix::stream_descriptor stream{loop.context()};
  std::array<bool, 3> waiting{};
};

Watch::Watch(Loop& loop, int descriptor, std::function<void(Event)> handler)
    : state_(new State{loop, std::move(handler)}) {
  state_->stream.assign(descriptor);
}

Watch::~Watch() { state_->stream.release(); }

void Watch::await(Event event) {
  using Stream = asio::posix::stream_descriptor;
  constexpr std::array kWaits{Stream::wait_read, Stream::wait_write, Stream::wait_error};
  if (state_->waiting[event]) return;
  state_->waiting[event] = true;
  state_->stream.async_wait(kWaits[event], [state = state_, event](error_code) {
    if (!state->stream.is_open()) return;
    state->waiting[event] = false;
    state->loop.dispatch([&] { state->handler(event); });
  });
}

}  // namespace jobmill::io
