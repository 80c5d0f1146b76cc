// The daemon's end of the link: the two rings of one runner, tied into the loop.
#pragma once

#include "io/loop.hpp"
#include "link/table.hpp"

namespace jobmill::supervisor {

struct Bell {
  Bell();  // throws std::system_error

  Descriptor ours;
  Descriptor theirs;
};

class RunnerLink final : private io::Source {
 public:
  class Listener {
   public:
    // Takes the whole frames off `bytes`. May throw link::Corrupt.
    virtual void on_frames(std::string_view& bytes) = 0;
    virtual void on_corrupt(const link::Corrupt& error) = 0;
    virtual void on_closed() = 0;

   protected:
    ~Listener() = default;
  };

  // Takes our ends of the bells.
  RunnerLink(io::Loop& loop, link::Table& table, Bell& to_runner, Bell& to_daemon,
             Listener& listener);
  RunnerLink(const RunnerLink&) = delete;
  RunnerLink& operator=(const RunnerLink&) = delete;
  ~RunnerLink() { loop_.remove(*this); }

  template <typename... Parts>
  void write(link::Type type, std::uint32_t slot, const Parts&... parts) {
    link::write_frame(writer_, type, slot, parts...);
    was_backed_up_ |= is_backed_up();
  }
  bool is_backed_up() const { return writer_.is_backed_up(); }

  // True if it has room again after being backed up.
  bool flush();

  // Reads what a dead runner left, and nothing after that.
  void read_to_end();

  void shut_down() const;
  void shrink();

 private:
  bool has_work() const override { return !is_over_ && reader_.has_bytes(); }
  void work() override;
  void set_sleeping(bool sleeps) override { reader_.set_sleeping(sleeps); }
  void answer(const link::RingEnd& end, io::Watch& watch);
  void give_up(const link::Corrupt& error);

  io::Loop& loop_;
  Listener& listener_;
  link::RingWriter writer_;
  link::RingReader reader_;
  io::Watch room_watch_;
  io::Watch frames_watch_;
  bool was_backed_up_ = false;
  bool is_over_ = false;
};

}  // namespace jobmill::supervisor
