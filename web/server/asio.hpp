// The parts of Asio that this program uses. All of it runs on one thread.
#pragma once

#include <utility>  // before Asio, which needs it

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace jobmill::web {

namespace asio = boost::asio;

// The concrete executor saves the allocations of the polymorphic one.
using Executor = asio::io_context::executor_type;
template <typename Value = void>
using Async = asio::awaitable<Value, Executor>;

inline constexpr asio::use_awaitable_t<Executor> kOrThrow;
inline constexpr asio::as_tuple_t<asio::use_awaitable_t<Executor>> kWithError{kOrThrow};

}  // namespace jobmill::web
