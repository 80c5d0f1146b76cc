// The daemon's event loop, on Boost.Asio, whose headers stay behind this one. All of it belongs to
// the main thread, except Loop::post(). A handler is never called once its owner is destroyed.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/clock.hpp"

namespace boost::asio {
class io_context;
}

namespace jobmill::io {

using Handler = std::function<void()>;

class Loop {
 public:
  Loop();
  ~Loop();

  // `before_event` runs before each handler. `after_events` runs once the handlers that were
  // ready together have run, which is the time to write what they gathered.
  void run(Handler before_event, Handler after_events);
  void stop();

  void post(Handler handler);
  void on_signals(const std::vector<int>& signals, std::function<void(int)> handler);

  // For code that uses Asio itself.
  boost::asio::io_context& context();
  void dispatch(const Handler& handler);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class Timer {
 public:
  Timer(Loop& loop, Handler handler);
  ~Timer();

  void start(Duration delay) { start_at(Clock::now() + delay); }
  void start_at(Instant time);
  void cancel();
  bool pending() const;

  // Starts it, unless it would fire by then anyway. Cheap to call often.
  void fire_by(Instant time);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Waits on a descriptor that it does not own. Each wait calls the handler once.
class Watch {
 public:
  enum Event { kReadable, kWritable, kHungUp };

  Watch(Loop& loop, int descriptor, std::function<void(Event)> handler);
  ~Watch();

  void await(Event event);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace jobmill::io
