// map: a job for each line of input, with a bounded number in flight.
#include <fcntl.h>

#include <array>
#include <jobmill/bytes.hpp>

#include "base/error.hpp"
#include "base/exec_task.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/environment.hpp"
#include "cli/interrupt.hpp"
#include "cli/job_arguments.hpp"
#include "cli/job_options.hpp"
#include "cli/line_reader.hpp"
#include "cli/map_jobs.hpp"
#include "cli/map_report.hpp"
#include "cli/session.hpp"

namespace jobmill::cli {
namespace {

constexpr std::size_t kDefaultInFlight = 4096;
constexpr std::size_t kMostBytesInFlight = 8 * kMiB;

struct MapPlan {
  std::string task;
  ObjectText params;  // less the arguments
  ArgumentMaker make_arguments;
  std::string environment;  // members to add to the arguments, from the comma to the last brace
  bool names_variables = false;
  bool durable = false;
  std::size_t in_flight = kDefaultInFlight;
  MapReport::Style style;
};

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
    const int code = report_.conclude(!interrupted());
    if (interrupted() && plan_.durable) {
      say("stored jobs go on; 'jobmill cancel --tag " + tag_ + "' stops them");
    }
    die_if_interrupted();
    return code;
  }

 private:
  bool has_room() const {
    const std::size_t slots = report_.open_slots();
    return slots < plan_.in_flight &&
           report_.open_bytes() + slots * plan_.environment.size() < kMostBytesInFlight;
  }

  bool advance() {
    for (std::optional<Line> line; has_room() && (line = input_.next());) start(*line);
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

// With fewer calls in flight than this, the daemon never has one waiting to be read. So it does
// not take a pager that has paused the output for a client that has deadlocked.
std::size_t result_places(Session& session) {
  try {
    const double places = session.call("configure")["results"]["capacity"].number();
    return places >= 1 ? static_cast<std::size_t>(places) : SIZE_MAX;
  } catch (const client::Refusal&) {
    return SIZE_MAX;
  }
}

struct MapInput {
  explicit MapInput(CommandLine& line) {
    line.option("--lines", "KEY", "Plain lines, each the value of this argument", key);
    line.flag("-0,--null", "Lines end with NUL, as from find -print0", nul);
    line.option("-i,--input", "FILE", "Read this file; default - for stdin",
                [this](const std::string& path) {
                  if (path == "-") return;
                  file.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
                  if (!file) throw_errno("cannot open " + quoted_name(path));
                });
  }

  ArgumentMaker argument_maker(const Words& words, const Words& program) const {
    if (words.empty() == program.empty()) throw Error("name a task, or a program after --");
    if (!program.empty()) {
      if (!key.empty()) throw Error("--lines is for tasks; a program gets each line as {}");
      return from_program(program);
    }
    const ObjectText constants = parse_pairs(std::span(words).subspan(1));
    if (!key.empty()) return from_plain_lines(key, constants);
    if (nul) throw Error("-0 needs --lines KEY, to name the argument that each line fills");
    return from_json_lines(constants);
  }

  LineReader reader() const { return {file ? file.get() : STDIN_FILENO, nul ? '\0' : '\n'}; }

  std::string key;
  bool nul = false;
  Descriptor file;
};

}  // namespace

int map_command(CommandLine& line) {
  MapPlan plan;
  MapInput input(line);
  line.flag("--ordered", "Print in the order of the input", plan.style.ordered);
  line.flag("-d,--detach", "Store the jobs and do not wait; needs --tag", plan.style.detached);
  line.flag("-q,--quiet", "No progress bar, and no count unless any fail", plan.style.quiet);
  line.option("-j,--jobs", "N", "At most this many in flight", [&](const std::string& value) {
    plan.in_flight = parse_count(value);
    if (plan.in_flight == 0) throw Error("must be 1 or more");
  });
  // Nobody stays to count detached jobs. tasks.NAME.concurrency bounds them.
  line.exclusive("--detach", "--jobs");
  Environment environment(line);
  JobOptions options(line, JobOptions::Scope::kManyJobs);
  options.offer_durable(line);
  Words program;
  const Words words = line.parse_with_program(program);

  plan.make_arguments = input.argument_maker(words, program);
  plan.task = program.empty() ? words.front() : kExecTask;
  plan.durable = plan.style.detached || options.durable();
  plan.style.raw = !program.empty() && !line.json() && !plan.style.detached;
  if (plan.durable && !options.has_tag()) {
    throw Error("stored jobs need --tag NAME, to find them by");
  }
  plan.names_variables = environment.has_named_variables();
  if (program.empty() && plan.names_variables) throw Error("--env is for programs");

  Session session(line);
  plan.params = plan.style.detached ? options.for_submit(session, plan.task)
                                    : options.for_run(session, plan.task);
  if (!program.empty()) {
    plan.environment = environment.arguments(session.connection().daemon_is_same_user()).text();
    plan.environment.front() = ',';
  }
  plan.in_flight = std::min(plan.in_flight, result_places(session));
  LineReader reader = input.reader();
  return Mapper(session.connection(), reader, plan).run();
}

}  // namespace jobmill::cli
