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

  // From now on it has the rights of the job's owner, and only while that run lasts.
  void speak_for(engine::RunId run, Identity owner);
  const std::optional<engine::RunId>& run() const { return run_; }

  // From now on it has the rights of this access token, for as long as that lasts.
  void use_token(const std::string& hash, std::shared_ptr<const Pass> pass);
  const std::optional<AccessTokens::Use>& token_use() const { return token_use_; }
  // Its token has ended. No further call is served, and its connection is to close.
  void cut_off(std::string_view why);
  const std::optional<Error>& cut_off_by() const { return cut_off_by_; }

  // `bytes` is about the reply's size, where it could be large.
  virtual void send_reply(const engine::CallTag& call, const WriteReply& write,
                          std::size_t bytes) = 0;
  virtual void send_notification(const Write& write) = 0;
  virtual bool is_backed_up() const = 0;
  // A wait has ended, so it is to resume() at the end of the round.
  virtual void on_wait_over() = 0;

  void notify(std::string_view method, std::string_view params);
  void say_waiting(std::string_view call_id, std::string_view request_id,
                   const Error& lack_of_room);

  // Reads from the store, a few at a time and only while the replies are being taken.
  void read_store(store::Store::Read read, store::Store::AfterRead done,
                  store::Store::Weight weight);

  // While one of these lasts, the caller's later calls wait, so that they cannot overtake.
  class Precedence {
   public:
    explicit Precedence(Caller& caller) : caller_(caller) { ++caller_.precedences_; }
    Precedence(const Precedence&) = delete;
    Precedence& operator=(const Precedence&) = delete;
    ~Precedence();

   private:
    Caller& caller_;
  };

  // While one of these lasts, its bytes count against the connection's limit.
  class Burden {
   public:
    Burden(Caller& caller, std::size_t bytes) : caller_(caller), bytes_(bytes) {
      caller_.burden_bytes_ += bytes_;
    }
    Burden(const Burden&) = delete;
    Burden& operator=(const Burden&) = delete;
    ~Burden() { caller_.burden_bytes_ -= bytes_; }

   private:
    Caller& caller_;
    const std::size_t bytes_;
  };

  std::size_t burden_bytes() const { return burden_bytes_; }

  bool holds_calls_back() const { return precedences_ > 0 || !held_calls_.empty(); }
  void hold_back(io::Handler call) { held_calls_.push_back(std::move(call)); }

  // Empty once the caller has gone.
  std::weak_ptr<Caller*> lifeline() const { return lifeline_; }

  // What the connection's flow control must know of its calls.
  std::size_t watches = 0;
  std::size_t open_notifications = 0;  // calls with no id that still wait

  bool has_missed_jobs = false;  // in one of its watches

  // The ids that calls of `run` and `submit` are asking the store about.
  std::multiset<std::string, std::less<>> ids_in_lookup;

 protected:
  ~Caller();

  // It is another user now.
  virtual void on_token_used() {}

  // Goes on with what was held back. True if that started any call.
  bool resume();
  // Ends its calls, watches and attached jobs.
  void leave();

  // Whether a call has yet to take effect.
  bool has_calls_under_way() const {
    return reads_out_ > 0 || has_waiting_reads() || holds_calls_back();
  }
  bool has_waiting_reads() const { return !waiting_reads_.empty(); }

 private:
  struct Read {
    store::Store::Read read;
    store::Store::AfterRead done;
    store::Store::Weight weight;
  };

  void start_reads();

  Service& service_;
  Identity identity_;
  std::optional<engine::RunId> run_;
  std::optional<AccessTokens::Use> token_use_;
  std::optional<Error> cut_off_by_;
  engine::ClientHandle jobs_;
  std::shared_ptr<Caller*> lifeline_ = std::make_shared<Caller*>(this);
  std::deque<Read> waiting_reads_;
  std::size_t reads_out_ = 0;
  std::size_t precedences_ = 0;
  std::size_t burden_bytes_ = 0;
  std::deque<io::Handler> held_calls_;
  Calls calls_;
};

}  // namespace jobmill::api
