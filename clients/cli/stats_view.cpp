#include "cli/stats_view.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <tuple>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/formats.hpp"

namespace jobmill::cli {
namespace {

constexpr std::size_t kLongestHistory = 1000;
constexpr std::size_t kWideScreen = 110;
constexpr std::size_t kLabelWidth = 9;

std::string amount(JsonView number) { return format_amount(number.number()); }

std::string size(JsonView bytes) { return format_size(static_cast<std::size_t>(bytes.number())); }

// "3 running, 40 queued" for the keys given.
std::string counts(JsonView object, std::initializer_list<const char*> keys) {
  std::string text;
  for (const char* key : keys) text += (text.empty() ? "" : ", ") + amount(object[key]) + ' ' + key;
  return text;
}

std::string labelled(const char* label, const std::string& text, std::size_t width,
                     Colour colour = Colour::kNone) {
  const std::size_t label_width = std::min(kLabelWidth, width);
  return painted(fitted(label, label_width), Colour::kBold) +
         painted(shortened(printable(text), width - label_width), colour);
}

std::string explain_hold(const std::string& cause) {
  constexpr auto kMeanings = std::to_array<std::pair<std::string_view, const char*>>({
      {"paused", "it is paused; 'jobmill resume' starts it"},
      {"concurrency", "it is at its concurrency limit"},
      {"rate", "it is at its rate limit"},
      {"resource", "they wait for a resource that they need"},
      {"plugin", "its plugin is missing or still starting"},
      {"client", "its caller is not reading results"},
      {"storage", "the store cannot write, or is behind"},
      {"share", "their user's share of memory or disk is used up"},
      {"stopping", "the daemon is stopping, and keeps them for its next start"},
      {"max_threads", "its pool is at max_threads"},
      {"cpu", "jobs use all the cores they can get"},
      {"throughput", "more at once have stopped finishing more"},
      {"memory", "no more fit in memory"},
      {"processes", "no more fit under the limit on processes"},
      {"descriptors", "no more fit under the limit on open files"},
      {"key", "their keys are at a limit, or wait for an earlier job"},
      {"quarantine", "jobs suspected of a crash each run alone"},
      {"restart", "they start after the restart"},
      {"cluster", "no host has taken them yet"},
  });
  for (const auto& [name, meaning] : kMeanings) {
    if (name == cause) return meaning;
  }
  return cause;
}

void add_full_shares(JsonView stats, std::size_t width, Lines& lines) {
  if (!stats["users"]) return;
  for (const JsonView user : stats["users"].elements()) {
    if (user["waiting_for_room"].number() == 0) continue;
    lines.push_back(labelled("share",
                             user["user"].string() + " has " + amount(user["waiting_for_room"]) +
                                 " waiting for room: memory " + size(user["queue_bytes"]) + " of " +
                                 size(user["max_bytes"]) + ", disk " + size(user["queue_disk"]) +
                                 " of " + size(user["max_disk"]),
                             width, Colour::kYellow));
  }
}

void add_troubled_tasks(JsonView stats, std::size_t width, Lines& lines) {
  std::string paused;
  for (const JsonView task : stats["tasks"].elements()) {
    if (task["paused"]) paused.append(paused.empty() ? "" : ", ").append(task["name"].string());
    if (!task["only_crashes"]) continue;
    lines.push_back(labelled("crashes", describe_only_crashes(task), width, Colour::kRed));
  }
  if (!paused.empty()) lines.push_back(labelled("paused", paused, width, Colour::kYellow));
}

// Cores and memory that nobody has set or asked for would only be noise.
void add_resources(JsonView stats, std::size_t width, Lines& lines) {
  if (!stats["resources"]) return;
  std::string text;
  for (const JsonView resource : stats["resources"].elements()) {
    if (resource["in_use"].number() == 0 && !resource["configured"].is_true()) continue;
    const std::string name = resource["name"].string();
    const auto shown = [&](const char* key) {
      return name == "memory" ? size(resource[key]) : std::string(resource[key].text());
    };
    text += (text.empty() ? "" : ", ") + name + ' ' + shown("in_use") + " of " + shown("total");
  }
  if (!text.empty()) lines.push_back(labelled("needs", text, width));
}

// Goes on over further lines, up to a few, where labelled() would cut.
void add_wrapped(const char* label, std::string_view text, std::size_t width, Lines& lines) {
  constexpr int kMostLines = 3;
  std::string line;
  int count = 1;
  for (const std::string_view word : split(text, ' ')) {
    const std::string longer = line + (line.empty() ? "" : " ") + std::string(word);
    const bool fits = kLabelWidth + display_width(printable(longer)) <= width;
    if (fits || line.empty() || count == kMostLines) {
      line = longer;
      continue;
    }
    lines.push_back(labelled(count++ == 1 ? label : "", line, width));
    line = word;
  }
  lines.push_back(labelled(count == 1 ? label : "", line, width));
}

void add_busy_pools(JsonView stats, std::size_t width, Lines& lines) {
  constexpr std::size_t kMostPools = 2;
  if (!stats["pools"]) return;
  const auto busy = [](JsonView pool) {
    return pool["running"].number() + pool["blocked"].number();
  };
  std::vector<JsonView> pools = stats["pools"].elements();
  std::ranges::sort(pools, {},
                    [&](JsonView pool) { return std::pair(-busy(pool), pool["plugin"].text()); });
  for (const JsonView pool : std::span(pools).first(std::min(pools.size(), kMostPools))) {
    if (busy(pool) == 0 || !pool["why"]) continue;
    add_wrapped("pool", pool["plugin"].string() + ": " + pool["why"].string(), width, lines);
  }
}

std::vector<JsonView> busiest_first(JsonView stats) {
  std::vector<JsonView> tasks = stats["tasks"].elements();
  std::ranges::sort(tasks, {}, [](JsonView task) {
    return std::tuple(-task["queued"].number(), -task["running"].number(), -task["rate"].number(),
                      task["name"].text());
  });
  return tasks;
}

Table running_table(JsonView running) {
  constexpr std::size_t kLongestId = 24;
  constexpr std::size_t kJobBarWidth = 12;
  std::vector<JsonView> jobs = running.elements();
  std::ranges::sort(jobs, {}, [](JsonView job) {
    return std::pair(job["started_at"].text(), job["request_id"].text());
  });
  Table table({"RUNNING", "TASK", ">AGE", "PROGRESS"});
  for (const JsonView job : jobs) {
    const JsonView progress = job["progress"];
    const std::string bar = format_bar(progress["fraction"].number(), kJobBarWidth);
    table.add({shortened(printable(job["request_id"].string()), kLongestId), job["task"].string(),
               format_age(job["started_at"]),
               progress ? bar + ' ' + progress["note"].string() : ""});
  }
  return table;
}

std::string chart(const char* label, const std::deque<double>& values, std::size_t width,
                  Colour colour) {
  constexpr std::size_t kLabelsWidth = 28;
  const std::size_t shown = std::min(values.size(), width - std::min(width, kLabelsWidth));
  const auto first = values.end() - static_cast<std::ptrdiff_t>(shown);
  std::string now = labelled(label, fitted(format_amount(values.back()), 7), width);
  if (shown == 0) return now;
  return now + painted(sparkline(values, width - kLabelsWidth), colour) +
         painted("  max " + format_amount(*std::max_element(first, values.end())), Colour::kDim);
}

// Adds a blank line and a table, cut to `room` lines in all.
void add_section(Lines& frame, Lines table, std::size_t width, std::size_t room) {
  constexpr std::size_t kLeastRoom = 4;
  if (room < kLeastRoom) return;
  if (table.size() >= room) {
    const std::size_t hidden = table.size() - (room - 2);
    table.resize(room - 2);
    table.push_back(
        painted(shortened("+" + std::to_string(hidden) + " more", width), Colour::kDim));
  }
  frame.emplace_back();
  frame.insert(frame.end(), table.begin(), table.end());
}

}  // namespace

std::string describe_restart(JsonView restart) {
  const std::string state = restart["state"].string();
  if (state == "abandoned") {
    return restart["error"] ? "abandoned: " + restart["error"].string() : "abandoned";
  }
  const auto count = static_cast<std::size_t>(restart["waiting_for"].number());
  if (count == 0) return "restarting once the running jobs have drained";
  std::string text = "waiting for " + format_counted(count, "job") + " that cannot run again";
  const char* separator = ": ";
  for (const JsonView job : restart["jobs"].elements()) {
    text += separator + job["task"].string() + ' ' + quoted_name(job["request_id"].string()) +
            " is " + job["state"].string();
    separator = ", ";
  }
  return text;
}

std::string describe_only_crashes(JsonView task) {
  return task["name"].string() + ": every job has crashed since " + task["plugin"].string() +
         " was loaded, " + amount(task["only_crashes"]) + " so far";
}

Lines summary_lines(JsonView stats, std::size_t width) {
  const JsonView store = stats["store"];
  Lines lines{
      labelled("jobmill",
               stats["version"].string() + ", up " + format_seconds(stats["uptime"]) + ", " +
                   format_counted(static_cast<std::size_t>(stats["connections"].number()),
                                  "connection") +
                   ", queue " + size(stats["queue_bytes"]) + ", store " + size(store["bytes"]),
               width),
      labelled("jobs", counts(stats, {"running", "queued", "waiting", "succeeded", "failed"}),
               width),
      labelled("workers", counts(stats["workers"], {"running", "blocked", "idle"}), width)};
  if (stats["failed_attempts"].number() + stats["stored_failures"].number() > 0) {
    lines.push_back(labelled("failures",
                             amount(stats["failed_attempts"]) + " attempts, " +
                                 amount(stats["in_backoff"]) + " jobs in backoff, " +
                                 amount(stats["stored_failures"]) + " stored",
                             width));
  }
  add_troubled_tasks(stats, width, lines);
  add_resources(stats, width, lines);
  add_full_shares(stats, width, lines);
  if (store["error"]) {
    lines.push_back(labelled("store", store["error"].string(), width, Colour::kRed));
  }
  if (const JsonView cluster = stats["cluster"]) {
    const bool connected = cluster["connected"].is_true();
    const std::string text = (connected ? "connected, " : "not connected, ") +
                             counts(cluster, {"backlog", "outstanding", "running"}) +
                             (cluster["error"] ? ": " + cluster["error"].string() : "");
    lines.push_back(labelled("cluster", text, width, connected ? Colour::kNone : Colour::kRed));
  }
  if (const JsonView restart = stats["restart"]) {
    lines.push_back(labelled("restart", describe_restart(restart), width,
                             restart["error"] ? Colour::kRed : Colour::kYellow));
  }
  if (const auto tasks = busiest_first(stats); !tasks.empty() && tasks.front()["held_by"]) {
    const JsonView task = tasks.front();
    lines.push_back(labelled("backlog",
                             task["name"].string() + " has " + amount(task["queued"]) +
                                 " queued: " + explain_hold(task["held_by"].string()),
                             width, Colour::kYellow));
  }
  add_busy_pools(stats, width, lines);
  return lines;
}

Table task_table(JsonView stats, std::size_t width) {
  constexpr std::size_t kLongestNarrowName = 13;
  const bool wide = width >= kWideScreen;
  std::vector<std::string_view> headings{"TASK", ">QUEUED", ">RUN",    ">DONE/S", ">FAIL/S",
                                         ">P50", ">P99",    ">OLDEST", "HELD BY"};
  if (wide) headings.insert(headings.end(), {">DONE", ">FAILED", "LAST ERROR"});
  Table table(headings);
  for (const JsonView task : busiest_first(stats)) {
    const std::string name = printable(task["name"].string());
    const JsonView failures = task["failure_rate"];
    std::vector<Cell> row{
        shortened(name, wide ? kAnyWidth : kLongestNarrowName),
        amount(task["queued"]),
        amount(task["running"]),
        amount(task["rate"]),
        {amount(failures), failures.number() > 0 ? Colour::kRed : Colour::kNone},
        format_seconds(task["latency"]["p50"]),
        format_seconds(task["latency"]["p99"]),
        format_seconds(task["oldest_wait"]),
        {task["held_by"].string(), task["held_by"] ? Colour::kYellow : Colour::kNone}};
    if (wide) {
      row.insert(row.end(),
                 {amount(task["succeeded"]), amount(task["failed"]), task["last_error"].string()});
    }
    table.add(std::move(row));
  }
  return table;
}

std::string sparkline(const std::deque<double>& values, std::size_t width) {
  constexpr std::array kBlocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇"};
  const std::size_t shown = std::min(values.size(), width);
  const auto first = values.end() - static_cast<std::ptrdiff_t>(shown);
  const double largest = shown == 0 ? 0 : *std::max_element(first, values.end());
  std::string line(width - shown, ' ');
  for (auto value = first; value != values.end(); ++value) {
    const double share = largest > 0 ? *value / largest : 0;
    line += kBlocks.at(static_cast<std::size_t>(std::ceil(share * (kBlocks.size() - 1))));
  }
  return line;
}

void TopView::add_sample(JsonView stats, Instant now) {
  const double ended = stats["succeeded"].number() + stats["failed"].number();
  double rate = 0;
  if (throughput_.empty()) {
    for (const JsonView task : stats["tasks"].elements()) rate += task["rate"].number();
  } else {
    rate = std::max(0.0, ended - last_ended_) / to_seconds(now - last_time_);
  }
  last_ended_ = ended;
  last_time_ = now;
  throughput_.push_back(rate);
  queued_.push_back(stats["queued"].number());
  threads_.push_back(stats["threads"].number());
  if (throughput_.size() <= kLongestHistory) return;
  for (auto* history : {&throughput_, &queued_, &threads_}) history->pop_front();
}

Lines TopView::frame(JsonView stats, JsonView running, TerminalSize size) const {
  constexpr std::size_t kRoomForRunning = 6;
  const std::size_t width = size.columns;
  Lines frame = summary_lines(stats, width);
  frame.insert(frame.end(), {"", chart("done/s", throughput_, width, Colour::kGreen),
                             chart("queued", queued_, width, Colour::kYellow),
                             chart("threads", threads_, width, Colour::kCyan)});
  const auto room = [&] { return size.rows - std::min(size.rows, frame.size()); };
  const Lines jobs = running_table(running).lines(width);
  const bool any_running = jobs.size() > 1;
  const std::size_t kept_for_running = any_running ? std::min(kRoomForRunning, room() / 2) : 0;
  add_section(frame, task_table(stats, width).lines(width), width, room() - kept_for_running);
  if (any_running) add_section(frame, jobs, width, room());
  frame.resize(std::min(frame.size(), size.rows));
  return frame;
}

}  // namespace jobmill::cli
