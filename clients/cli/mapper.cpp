#include "cli/mapper.hpp"

#include <array>
#include <jobmill/bytes.hpp>

#include "cli/formats.hpp"
#include "cli/interrupt.hpp"
#include "cli/session.hpp"

namespace jobmill::cli {
namespace {

constexpr std::size_t kMostBytesInFlight = 8 * kMiB;

class Mapper {
 public:
  Mapper(client::Connection& connection, LineReader& input, const MapPlan& plan)
      : connection_(connection),
        input_(input),
        plan_(plan),
        report_(plan.style),
        opening_(plan.params.opening("args")),
        tag_(plan.params["tag"].string()) {}

  int run() {
    catch_interrupts();
    try {
      while (!interrupted() && advance()) continue;
    } catch (const client::ConnectionError&) {
      report_.conclude(false);
      throw;
    } catch (const std::exception&) {
      show_status("");
      throw;
    }
    const int code = report_.conclude(!interrupted() && !report_.has_halted());
    if (plan_.durable) advise_on_stored_jobs();
    die_if_interrupted();
    return code;
  }

 private:
  void advise_on_stored_jobs() const {
    const std::string filter = "--tag " + shell_word(tag_);
    if (interrupted()) say("stored jobs go on; 'jobmill cancel " + filter + "' stops them");
    if (report_.unsuccessful_jobs() == 0) return;
    say(format_counted(report_.unsuccessful_jobs(), "stored job") +
        " did not succeed, and map starts none a second time; 'jobmill retry " + filter + "' does");
  }

  bool has_room() const {
    if (report_.has_halted()) return false;
    const std::size_t slots = report_.open_slots();
    return slots < plan_.in_flight &&
           report_.open_bytes() + slots * plan_.environment.size() < kMostBytesInFlight;
  }

  bool advance() {
    for (std::optional<Line> line; has_room() && (line = input_.next());) start(*line);
    if (report_.has_halted()) return false;  // closing the connection cancels the rest
    if (input_.finished() && report_.open_slots() == 0) return false;
    flush();
    const bool wants_input = has_room() && !input_.finished();
    std::array events{pollfd{wants_input ? input_.descriptor() : -1, POLLIN, 0}, interrupt_event()};
    connection_.exchange(report_.show_progress(input_.fraction()), events);
    if (events[0].revents != 0) input_.fill();
    while (const auto message = connection_.next()) take(*message);
    return true;
  }

  void start(const Line& line) {
    MapReport::Slot slot = 0;
    try {
      if (!line.fault.empty()) throw std::invalid_argument(line.fault);
      plan_.make_arguments(line.text, arguments_);
      slot = report_.open(line.number, arguments_);
      send(slot);
    } catch (const std::invalid_argument& error) {
      report_.fail_input(slot != 0 ? slot : report_.open(line.number, ""), error.what());
    }
  }

  void send(MapReport::Slot slot) {
    std::string_view arguments = arguments_;
    std::string id_member;
    if (plan_.durable) {
      id_member = R"(,"request_id":")" + derived_request_id(tag_, plan_.task, arguments) + '"';
    }
    if (!plan_.environment.empty()) arguments.remove_suffix(1);
    connection_.send(slot, plan_.style.detached ? "submit" : "run",
                     {opening_, arguments, plan_.environment, id_member, "}"});
  }

  void take(const Message& message) {
    if (!report_.is_open(message.call)) {
      throw_if_refusal(message);
    } else if (message.kind == Message::Kind::kResult && is_record(message.body)) {
      join_stored_program(message.call, message.body);
    } else if (message.kind == Message::Kind::kResult && is_replay_end(message.body)) {
      ask_about(message.call, "wait", message.body["request_id"], "}");
    } else if (message.kind == Message::Kind::kResult) {
      report_.finish(message.call, message.body);
    } else if (message.kind == Message::Kind::kRefusal) {
      take_refusal(message);
    } else if (message.method == "output") {
      report_.add_output(message.call, message.body);
    } else if (message.method == "joined") {
      report_.note_ignored(message.body);
    } else if (plan_.style.detached) {
      say_if_waiting(message);  // otherwise results show that it gets on
    }
  }

  void take_refusal(const Message& message) {
    const client::Refusal refusal(message.body);
    const std::string& reason = refusal.reason();
    // These would be the same for every line.
    if (reason == "unknown_task" || reason == "forbidden" || reason == "shutting_down") {
      throw_if_refusal(message);
    }
    if (reason != "conflict" || !plan_.durable || plan_.environment.empty()) {
      report_.fail_refused(message.call, refusal);
      return;
    }
    // The same program was stored earlier, from a shell with other variables.
    ask_about(message.call, "get", message.body["data"]["request_id"], "}");
  }

  void join_stored_program(MapReport::Slot slot, JsonView record) {
    ObjectText joining;
    joining.json("request_id", record["request_id"].text()).json("joined", "true");
    joining.json("state", record["state"].text());
    for (const char* name : {"cwd", "priority", "timeout", "retries", "delay", "rerun"}) {
      const JsonView given = plan_.params[name];
      if (given && given.string() != record[name].string()) {
        joining.append("ignored", json_string(name));
      }
    }
    if (plan_.names_variables) joining.append("ignored", R"("environment")");
    if (plan_.style.detached) {
      report_.finish(slot, JsonView(joining.text()));
    } else {
      report_.note_ignored(JsonView(joining.text()));
      ask_about(slot, "logs", record["request_id"], R"(,"follow":true})");
    }
  }

  bool is_record(JsonView result) const {
    return !plan_.environment.empty() && static_cast<bool>(result["created_at"]);
  }

  bool is_replay_end(JsonView result) const {
    return !plan_.environment.empty() && static_cast<bool>(result["last_seq"]);
  }

  void ask_about(MapReport::Slot slot, std::string_view method, JsonView id, std::string_view end) {
    connection_.send(slot, method, {R"({"request_id":)", id.text(), end});
  }

  client::Connection& connection_;
  LineReader& input_;
  const MapPlan& plan_;
  MapReport report_;
  std::string opening_;
  std::string tag_;
  std::string arguments_;
};

}  // namespace

int map_lines(client::Connection& connection, LineReader& input, const MapPlan& plan) {
  return Mapper(connection, input, plan).run();
}

}  // namespace jobmill::cli
