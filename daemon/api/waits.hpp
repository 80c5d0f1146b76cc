// What a method can wait for, apart from the events of jobs.
#pragma once

#include <set>

#include "api/call.hpp"

namespace jobmill::api {

// Runs `read(reader, values...)` on the store's thread, with copies of the values. It sees exactly
// the commits that the engine has heard of when the call goes on. Throws Error.
template <typename Read, typename... Values>
auto read_store(Call& call, Read read, Values... values)
    -> Routine<std::invoke_result_t<Read, store::Reader&, Values&...>> {
  const auto found = std::make_shared<std::invoke_result_t<Read, store::Reader&, Values&...>>();
  Pending<std::string> done(call);
  call.read_store([found, read, ... values = std::move(values)](
                      store::Reader& reader) { *found = std::invoke(read, reader, values...); },
                  done.giver());
  const std::string error = co_await done;
  if (!error.empty()) throw Error(Reason::kStorage, error);
  co_return std::move(*found);
}

// Waits behind the caller's earlier reads. It is for work that one caller must not pile up.
Routine<> take_turn(Call& call);

// Lets other work go first.
Routine<> pause_for(Call& call, Duration time);

Routine<> refresh_reports(Call& call);

// These ask the name service, on the errands' thread. The caller's later calls wait meanwhile.
Routine<> learn_names(Call& call, std::set<engine::UserId> users);
Routine<std::optional<engine::UserId>> find_user(Call& call, std::string name);

}  // namespace jobmill::api
