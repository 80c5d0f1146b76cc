// Whoever makes calls, without the socket: what the methods keep for it, and the way back to it.
#pragma once

#include <deque>
#include <set>

#include "api/service.hpp"
#include "base/byte_buffer.hpp"

namespace jobmill::api {

class Caller {
 public:
  using Write = std::function<void(ByteBuffer&)>;
  using WriteReply = std::function<void(ByteBuffer&, std::string_view id)>;

  // `client` hears of the jobs that it makes.
  Caller(Service& service, Identity identity, engine::Client& client);
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  Service& service() const { return service_; }
  const Identity& identity() const { return identity_; }
  engine::ClientHandle& jobs() { return jobs_; }
  const engine::ClientHandle& jobs() const { return jobs_; }
  Calls& calls() { return calls_; }

  // `bytes` is about the reply's size, where it could be large.
  virtual void send_reply(const engine::CallTag& call, const WriteReply& write,
                          std::size_t bytes) = 0;
  virtual void send_notification(const Write& write) = 0;
  virtual bool is_backed_up() const = 0;

  void notify(std::string_view method, std::string_view params);

  // Reads from the store, a few at a time and only while the replies are being taken.
  void read_store(store::Store::Read read, store::Store::AfterRead done);

  // Empty once the caller has gone.
  std::weak_ptr<Caller*> lifeline() const { return lifeline_; }

  std::size_t watches = 0;             // which keep a half-closed connection open
  std::size_t input_bytes = 0;         // that no job has taken yet
  std::size_t open_notifications = 0;  // which hold a place like any call
  std::multiset<std::string, std::less<>> ids_in_lookup;

 protected:
  ~Caller();

  // A read has ended, which may change whether more calls can be taken.
  virtual void on_read_done() = 0;

  void resume();  // it may no longer be backed up
  void leave();   // ends its calls, watches and attached jobs
  bool has_reads() const { return reads_out_ > 0 || has_waiting_reads(); }
  bool has_waiting_reads() const { return !waiting_reads_.empty(); }

 private:
  struct Read {
    store::Store::Read read;
    store::Store::AfterRead done;
  };

  void start_reads();

  Service& service_;
  const Identity identity_;
  engine::ClientHandle jobs_;
  std::shared_ptr<Caller*> lifeline_ = std::make_shared<Caller*>(this);
  std::deque<Read> waiting_reads_;
  std::size_t reads_out_ = 0;
  Calls calls_;
};

}  // namespace jobmill::api
