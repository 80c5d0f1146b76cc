// Says why a pool is the size that it is, and why jobs wait in it.
#pragma once

#include "api/stats.hpp"

namespace jobmill::api {

// Of a task's kinds, or with no task of all: one that waits, or else the busiest. Null if the pool
// has seen none.
const KindListing* foremost_kind(const PoolStats& pool, std::optional<std::string_view> task);

// For a task with queued jobs that the engine does not hold back.
std::string_view holdup_in_pool(const PoolStats& pool, std::string_view task);

// Plain sentences.
std::string explain(const PoolStats& pool);

}  // namespace jobmill::api
