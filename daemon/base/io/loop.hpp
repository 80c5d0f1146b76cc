// The daemon's event loop, on Boost.Asio, whose headers stay behind this one. All of it belongs to
// the main thread, except Loop::post(). A handler is never called once its owner is destroyed.
#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "base/clock.hpp"

namespace boost::asio {
class io_context;
}

namespace jobmill::io {

using Handler = std::function<void()>;

// Memory through which another process brings work. The loop looks at it while it is awake. For
// the time that it sleeps, the source must see to it that a watched descriptor wakes it.
class Source {
 public:
  virtual bool has_work() const = 0;
  virtual void work() = 0;
  virtual void set_sleeping(bool sleeps) = 0;

 protected:
  ~Source() = default;
};

class Loop {
 public:
  Loop();
  ~Loop();

  // `before_event` runs before each handler. `after_events` runs once the handlers that were
  // ready together have run, which is the time to write what they gathered.
  void run(Handler before_event, Handler after_events);
  void stop();  // it may be run again

  void post(Handler handler);
  void add(Source& source);
  void remove(Source& source);
  void on_signals(const std::vector<int>& signals, std::function<void(int)> handler);

  // Whether a client or a runner has been heard from since the last time that this was asked.
  bool had_traffic() { return std::exchange(had_traffic_, false); }
  void note_traffic() { had_traffic_ = true; }

  // For code that uses Asio itself.
  boost::asio::io_context& context();
  void dispatch(const Handler& handler);

 private:
  struct State;
  std::unique_ptr<State> state_;
  bool had_traffic_ = false;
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
