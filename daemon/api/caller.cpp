#include "api/caller.hpp"

#include "api/events.hpp"
#include "base/json_object.hpp"
#include "protocol/replies.hpp"

namespace jobmill::api {
namespace {

constexpr std::size_t kMostReadsOut = std::size_t{8} * store::Store::kUsual;  // by weight

}  // namespace

Caller::Caller(Service& service, Identity identity, engine::Client& client)
    : service_(service), identity_(std::move(identity)), jobs_(service.engine.add_client(client)) {}

Caller::~Caller() { leave(); }

void Caller::speak_for(engine::RunId run, Identity owner) {
  run_ = run;
  identity_ = std::move(owner);
}

void Caller::use_token(const std::string& hash, std::shared_ptr<const Pass> pass) {
  token_use_.emplace(service_.access_tokens, hash, *this);
  identity_ = Identity(std::move(pass));
  on_token_used();
}

void Caller::cut_off(std::string_view why) {
  cut_off_by_.emplace(Reason::kForbidden, std::string(why));
  on_wait_over();
}

void Caller::notify(std::string_view method, std::string_view params) {
  send_notification([&](ByteBuffer& out) { protocol::write_notification(out, method, params); });
}

void Caller::say_waiting(std::string_view call_id, std::string_view request_id,
                         const Error& lack_of_room) {
  if (call_id.empty()) return;
  JsonObject params;
  params.raw("id", call_id).text_if_any("request_id", request_id);
  notify("waiting",
         params.text("reason", "queue_full").text("message", lack_of_room.what()).close());
}

void Caller::read_store(store::Store::Read read, store::Store::AfterRead done,
                        store::Store::Weight weight) {
  waiting_reads_.push_back({std::move(read), std::move(done), weight});
  start_reads();
}

void Caller::start_reads() {
  while (has_waiting_reads() && reads_out_ < kMostReadsOut && !is_backed_up()) {
    Read next = std::move(waiting_reads_.front());
    waiting_reads_.pop_front();
    reads_out_ += next.weight;
    auto after = [line = lifeline(), weight = next.weight,
                  done = std::move(next.done)](const std::string& error) {
      if (const auto caller = line.lock()) {
        (*caller)->reads_out_ -= weight;
        (*caller)->on_wait_over();
      }
      done(error);
    };
    service_.store.read(identity_.user(), std::move(next.read), std::move(after), next.weight);
  }
}

Caller::Precedence::~Precedence() {
  --caller_.precedences_;
  if (caller_.lifeline_) caller_.on_wait_over();
}

bool Caller::resume() {
  bool has_started_any = false;
  while (precedences_ == 0 && !held_calls_.empty()) {
    const io::Handler call = std::move(held_calls_.front());
    held_calls_.pop_front();
    call();
    has_started_any = true;
  }
  start_reads();
  if (watches > 0 && !is_backed_up()) service_.events.watches().resume(*this);
  return has_started_any;
}

void Caller::leave() {
  if (!lifeline_) return;
  lifeline_.reset();
  token_use_.reset();
  calls_.clear();
  held_calls_.clear();
  waiting_reads_.clear();
  if (watches > 0) service_.events.watches().end(*this);
  jobs_.disconnect();
}

}  // namespace jobmill::api
