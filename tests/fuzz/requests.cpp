// A line from a client. Whatever is accepted must be JSON to another parser too, and its options
// must survive the store.
#include "protocol/requests.hpp"

#include <nlohmann/json.hpp>

#include "commands/command.hpp"
#include "fuzz.hpp"
#include "protocol/params.hpp"
#include "protocol/records.hpp"

using namespace jobmill;

namespace {

bool is_json(std::string_view text) {
  try {
    return !nlohmann::json::parse(text).is_discarded();
  } catch (const nlohmann::json::exception& error) {
    constexpr int kNumberOverflow = 406;
    return error.id == kNumberOverflow;
  }
}

}  // namespace

void try_input(std::string_view input) {
  static protocol::JsonReader reader;
  const protocol::JsonValue message = reader.read(input);
  require(is_json(input) && is_json(message.raw()) && protocol::same_value(input, message.raw()));
  protocol::Call call;
  protocol::read_call(message, call);
  if (call.method == "list") protocol::Params(call.params).filter();

  protocol::JobRequest request;
  protocol::read_job_request(call.params, request);
  require(is_json(request.args));
  const std::string stored = protocol::options_json(request.options);
  try {
    const engine::Options again = protocol::read_options(protocol::JsonReader().read(stored));
    require(again.at == request.options.at && again.cwd == request.options.cwd);
  } catch (const Error&) {
    require(false);
  }
  const commands::Command command{{commands::Template(request.task), commands::Template("{a.0}")}};
  require(is_json(commands::fill(command, {request.args})));
}
