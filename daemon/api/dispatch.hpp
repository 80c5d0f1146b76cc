// The way from a call to its method.
#pragma once

#include "api/caller.hpp"
#include "protocol/json_text.hpp"

namespace jobmill::api {

// The call is answered exactly once, now or later, unless this throws Error.
void call_method(Caller& caller, const engine::CallTag& tag, std::string_view method,
                 protocol::JsonValue params);

// The caller's request_id, to repeat in a refusal.
std::string_view request_id_in(protocol::JsonValue params);

}  // namespace jobmill::api
