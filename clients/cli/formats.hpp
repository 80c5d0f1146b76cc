// Numbers, times and states as people read them.
#pragma once

#include <jobmill/json_view.hpp>
#include <string>

#include "base/clock.hpp"
#include "cli/table.hpp"

namespace jobmill::cli {

std::string format_amount(double amount);                         // 0.5, 12, 1234, 56.7k, 2.1M
std::string format_counted(std::size_t count, const char* noun);  // 1 job, 2 jobs
std::string format_seconds(client::JsonView seconds);             // empty for none or zero
std::string format_bar(double fraction, std::size_t width);       // the bar, then the percentage

std::string format_list(client::JsonView names);  // with commas

// These take an RFC 3339 time, and give nothing for null.
std::string format_age(client::JsonView time);
std::string format_local_time(client::JsonView time);

Cell state_cell(client::JsonView state);

}  // namespace jobmill::cli
