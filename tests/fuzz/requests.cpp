// A line from a client. Whatever is accepted must be JSON to another parser too, and its options
// must survive the store.
#include "protocol/requests.hpp"

#include "commands/command.hpp"
#include "fuzz.hpp"
#include "is_json.hpp"
#include "protocol/params.hpp"
#include "protocol/records.hpp"
#include "store/codec.hpp"

using namespace jobmill;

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
    const engine::Options again =
        store::decode_options(protocol::JsonReader(protocol::kDeepestRecord).read(stored));
    require(again.at == request.options.at && again.cwd == request.options.cwd);
  } catch (const Error&) {
    require(false);
  }
  const commands::Command command{{commands::Template(request.task), commands::Template("{a.0}")}};
  require(is_json(commands::fill(command, {request.args})));
}
