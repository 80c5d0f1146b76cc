#include "pool/admission.hpp"

#include <algorithm>
#include <map>

#include "base/units.hpp"

namespace jobmill::pool {
namespace {

// How much light work must wait for each worker before one more pays for its wake-up.
Duration backlog_per_worker(Duration each, std::uint32_t cores) {
  // Making and delivering the tiniest jobs costs more than running them. On few cores a second
  // worker would only take the CPU from the processes that do so.
  constexpr Duration kTiny = std::chrono::microseconds(3);
  constexpr std::uint32_t kFewCores = 3;
  if (each < kTiny && cores <= kFewCores) return std::chrono::milliseconds(8);
  return std::chrono::microseconds(200);
}

bool is_newcomer(const Line& line) { return line.running.are_all_below(line.first().priority); }

// For the daemon, for other programs, and for jobs that take more than their kind did.
std::int64_t reserve_of(Stock stock, std::int64_t limit) {
  constexpr Amounts kLeast{16 * kMiB, 8, 16};
  constexpr Amounts kMost{kGiB, 256, 256};
  constexpr Amounts kParts{16, 10, 10};
  return std::clamp(limit / kParts[stock], kLeast[stock], kMost[stock]);
}

bool outlasts_free_worker(Holdup holdup) {
  using enum Holdup;
  return holdup == kThroughput || holdup == kMemory || holdup == kProcesses ||
         holdup == kDescriptors;
}

Crew widest(Crew crew) {
  crew.width = crew.ceiling;
  return crew;
}

// The first refusal gives the cause.
Verdict both(const Verdict& first, const Verdict& second) {
  if (first.count == 0) return first;
  return {std::min(first.count, second.count), second.holdup, second.ground};
}

Use sum_of(Use use, const Use& more) {
  use.load += more.load;
  use.hogs += more.hogs;
  use.short_passers += more.short_passers;
  use.trial_passers += more.trial_passers;
  for (const Stock stock : kStocks) {
    use.used[stock] += more.used[stock];
    use.held[stock] += more.held[stock];
    use.promised[stock] += more.promised[stock];
  }
  return use;
}

}  // namespace

Opening Admission::find_opening(const Backlog& backlog, const Crew& crew, Instant now) {
  contenders_.clear();
  if (backlog.empty()) return {};
  if (Line& first = *backlog.lines().front(); is_light(first)) {
    const std::size_t count = judge_light(first, crew).count;
    if (count > 0) return {&first, count};
    if (backlog.lines().size() == 1) return {};
  }
  if (const auto opening = follow_precedent(backlog, crew, now)) return *opening;
  judge_all(backlog, crew, now);
  const Opening opening = choose();
  set_precedent(opening, crew, now);
  return opening;
}

std::optional<Opening> Admission::follow_precedent(const Backlog& backlog, const Crew& crew,
                                                   Instant now) const {
  Line& line = *backlog.lines().front();
  if (backlog.lines().size() > 1 || books_.lacking() > 0) return std::nullopt;
  const auto count = precedent_.count(line, crew.busy, crew.width, now);
  if (!count || line.first_has_needs() || is_newcomer(line)) return std::nullopt;
  return Opening{.line = &line, .count = *count, .follows_precedent = true};
}

void Admission::set_precedent(const Opening& opening, const Crew& crew, Instant now) {
  precedent_ = {};
  if (opening.count == 0 || contenders_.size() > 1 || crew.places != nullptr) return;
  const Contender& only = contenders_.front();
  const Work& work = opening.line->first();
  // A job that has ended may not have given its memory back yet.
  const bool is_plain = opening.ground == Ground::kBudget && work.needs().empty() &&
                        !work.is_resumed && !only.job.has_rhythm &&
                        only.job.amounts[kMemory] < std::int64_t{kMiB};
  if (!is_plain || opening.line->running.size() < Precedent::kFewestRunning) return;
  precedent_ = {*opening.line, crew.busy, crew.width, opening.count, now};
}

Opening Admission::announce(const Backlog& backlog, const Crew& crew, Instant now) {
  const Opening opening = find_opening_worth_waking(backlog, crew, now);
  // The others need not hear of each such change.
  if (opening.follows_precedent && books_.heavy_claims() >= Precedent::kFewestRunning) {
    const Instant posted_at = neighbours_.own().posted_at.load(std::memory_order_relaxed);
    if (now < posted_at + Precedent::kLife) return opening;
  }
  if (has_news() || !contenders_.empty()) {
    if (contenders_.empty()) judge_all(backlog, crew, now);
    post(now);
  }
  return opening;
}

Opening Admission::find_opening_worth_waking(const Backlog& backlog, const Crew& crew,
                                             Instant now) {
  Opening opening = find_opening(backlog, crew, now);
  if (opening.count > 0 && is_light(*opening.line)) {
    opening.count = std::min(opening.count, light_workers_missing(*opening.line, backlog));
  }
  return opening;
}

std::optional<std::size_t> Admission::count_for_light_work(const Backlog& backlog,
                                                           const Crew& crew) {
  if (has_news() || backlog.lines().size() > 1) return std::nullopt;
  if (backlog.empty()) return 0;
  const Line& line = *backlog.lines().front();
  if (!is_light(line)) return std::nullopt;
  const std::size_t missing = light_workers_missing(line, backlog);
  return missing == 0 ? 0 : std::min(missing, judge_light(line, crew).count);
}

std::size_t Admission::light_workers_missing(const Line& line, const Backlog& backlog) {
  const Duration each = books_.kind(line.kind).profile.wall_time();
  const Duration for_one = backlog_per_worker(each, books_.cores());
  const Duration left_over = each * std::ssize(backlog) - for_one * books_.light_claims();
  return left_over < Duration::zero() ? 0 : 1 + left_over / for_one;
}

std::size_t Admission::light_backlog_in_hand(const Line& line) {
  const Duration each = books_.kind(line.kind).profile.wall_time();
  return backlog_per_worker(each, books_.cores()) * books_.light_claims() / each;
}

void Admission::observe(const Backlog& backlog, const Crew& crew, Observation& seen) {
  const auto is_held_back = [](const Contender& contender) {
    return contender.line != nullptr && contender.verdict.count == 0 &&
           outlasts_free_worker(contender.verdict.holdup);
  };
  seen.startable = find_opening_worth_waking(backlog, widest(crew), seen.now).count;
  seen.is_held_back = !contenders_.empty() && std::ranges::all_of(contenders_, is_held_back);
  seen.has_newcomer = crew.busy >= crew.width && find_opening(backlog, crew, seen.now).count > 0;
  seen.is_awaited = books_.heavy_claims() > 0 && !neighbours_.bids().empty();
}

bool Admission::holds_work(const Backlog& backlog, const Crew& crew, Instant now) {
  if (backlog.empty() || crew.busy >= crew.ceiling + crew.spare) return false;
  judge_all(backlog, crew, now);
  return std::ranges::any_of(contenders_, [this](const Contender& contender) {
    return contender.line != nullptr && contender.verdict.count == 0 && !is_light(*contender.line);
  });
}

std::vector<KindReport> Admission::report(const Backlog& backlog, const Crew& crew, bool is_classic,
                                          Instant now) {
  std::map<std::uint32_t, Holdup> holdups;
  const Holdup by_threads = crew.busy >= crew.ceiling ? Holdup::kCeiling : Holdup::kGrowing;
  judge_all(backlog, widest(crew), now);  // or a lack of threads would hide its own cause
  for (const Contender& contender : contenders_) {
    if (contender.line == nullptr) continue;
    const bool has_reason = !is_classic && contender.verdict.count == 0;
    holdups.emplace(contender.line->kind, has_reason ? contender.verdict.holdup : by_threads);
  }
  std::vector<KindReport> reports;
  for (std::uint32_t number = 0; number < books_.kind_count(); ++number) {
    const Kind& kind = books_.kind(number);
    const auto holdup = holdups.find(number);
    if (!kind.profile.is_known() && kind.claims == 0 && holdup == holdups.end()) continue;
    const bool is_measured = kind.profile.is_known() && !kind.profile.is_light();
    reports.push_back({.kind = number,
                       .running = kind.claims,
                       .holdup = holdup != holdups.end() ? holdup->second : Holdup::kNone,
                       .cores = kind.profile.breadth() *
                                (is_measured ? kind.cores : kind.profile.runnable_share()),
                       .memory = kind.appetite.each(kMemory),
                       .processes = kind.appetite.each(kProcesses)});
  }
  return reports;
}

void Admission::review(std::span<Claim* const> claims, const Backlog& backlog,
                       const Reading& reading, Instant now) {
  precedent_ = {};
  neighbours_.read(now);
  const double runnable =
      reading.runnable + static_cast<double>(neighbours_.use().runnable) / kWholeCore;
  books_.review(claims, backlog, reading, runnable, now);
  if (runnable > books_.cores() + 0.5) neighbours_.own().crowded_at = now;
  has_posted_work_ = true;  // so that the next announcement has the reading
}

// The kernel's figure is read seldom. In between, what the pools use is followed.
void Admission::set_supply(std::uint32_t usable_cores, Supply supply) {
  const Board::Head& given = neighbours_.head();
  books_.set_cores(given.cores != 0 ? given.cores.load() : usable_cores);
  const Use all = sum_of(books_.use(), neighbours_.use());
  for (const Stock stock : kStocks) {
    const std::int64_t most = std::min(supply.limit[stock], supply.free[stock] + all.used[stock]);
    room_.reserve[stock] = reserve_of(stock, supply.limit[stock]);
    room_.allowance[stock] = most - room_.reserve[stock];
  }
  room_.more_for_needs = 0;
  const std::int64_t setting = given.memory;
  if (setting == 0) return;
  const std::int64_t by_kernel = room_.allowance[kMemory];
  room_.reserve[kMemory] = reserve_of(kMemory, std::min(setting, supply.limit[kMemory]));
  room_.allowance[kMemory] = std::min(by_kernel, setting - room_.reserve[kMemory]);
  const std::int64_t for_needs = std::min(by_kernel, setting + room_.reserve[kMemory]);
  room_.more_for_needs = for_needs - room_.allowance[kMemory];
}

void Admission::withdraw() { neighbours_.own().posted_at = Instant(); }

// It takes less time than to ask the other pools would.
Verdict Admission::judge_light(const Line& line, const Crew& crew) {
  Verdict verdict = judge_threads(line, crew);
  if (verdict.count == 0) return verdict;
  const std::uint32_t cores = books_.cores();
  if (books_.light_claims() >= cores) return {.holdup = Holdup::kCores};
  return {std::min({verdict.count, line.queue.size(), std::size_t{cores - books_.light_claims()}})};
}

Verdict Admission::judge_threads(const Line& line, const Crew& crew) const {
  const Verdict by_width = judge_width(line, crew);
  if (crew.places == nullptr) return by_width;
  return both(by_width, crew.places->judge(line, is_newcomer(line)));
}

Verdict Admission::judge_width(const Line& line, const Crew& crew) const {
  if (crew.busy < crew.width) return {crew.width - crew.busy};
  if (is_newcomer(line)) {
    // Half of the spare threads are kept from a user who has many kinds.
    const bool has_best_case = books_.claims_of(line.first().seat) == 0 || line.running.size() > 0;
    if (crew.busy < crew.ceiling + crew.spare / (has_best_case ? 1 : 2)) return {1};
  }
  return {.holdup = crew.busy >= crew.ceiling ? Holdup::kCeiling : Holdup::kGrowing};
}

// What holds a kind back, however much room the machine has.
Verdict Admission::judge_kind(const Line& line, Instant now) {
  constexpr Duration kAbsence = std::chrono::milliseconds(10);
  const Kind& kind = books_.kind(line.kind);
  if (books_.lacking() > 0 && !line.first().is_resumed) return {.holdup = Holdup::kProcesses};

  const bool is_let_in = is_newcomer(line) && now - line.last_start > kAbsence;
  const std::size_t limit = std::size_t{kind.throttle.limit(kind.claims, now)} +
                            (is_let_in ? spare_cores(books_.cores()) : 0);
  if (kind.claims >= limit) return {.holdup = Holdup::kThroughput};
  if (!kind.rhythm.is_known()) return {limit - kind.claims};
  const bool is_its_time = now >= kind.next_start || kind.claims < books_.cores();
  return is_let_in || is_its_time ? Verdict{1} : Verdict{.holdup = Holdup::kCores};
}

Standing Admission::standing_of(std::uint32_t seat) const {
  return combined(books_.standing_of(seat), neighbours_.standing_of(seat));
}

Candidate Admission::describe(const Line& line, const Standing& standing) {
  const Work& work = line.first();
  const Kind& kind = books_.kind(line.kind);
  const Needs needs = work.needs();
  Candidate job{.load = books_.predict(work),
                .amounts = books_.predict_amounts(work),
                .has_declared_load = needs.cores != 0,
                .has_declared_memory = needs.memory != 0,
                .may_differ = kind.profile.delegates(),
                .has_rhythm = kind.rhythm.is_known(),
                .running_of_kind = kind.claims,
                .hogs_of_kind = kind.hogs,
                .load_of_line = line.load,
                .is_newcomer = is_newcomer(line),
                .is_alone = line.queue.size() == 1,
                .outranks = standing.computing == 0 || work.priority > standing.top_priority};
  if (kind.profile.is_known()) {
    using enum Candidate::Length;
    job.length = kind.profile.computes_long() ? kLong : kShort;
  }
  return job;
}

void Admission::gather(const Backlog& backlog, Instant now) {
  const auto rank_of = [](const Bid& bid, const Standing& user, std::uint32_t row,
                          std::uint64_t ticket) {
    return Rank(user.computing, user.last_start, bid.seat, -std::int64_t{bid.priority},
                bid.last_start, row, ticket);
  };
  neighbours_.read(now);
  contenders_.clear();
  for (const auto& [bid, row] : neighbours_.bids()) {
    contenders_.push_back({nullptr, row, bid, rank_of(bid, standing_of(bid.seat), row, 0)});
  }
  const std::uint32_t row = neighbours_.own_row();
  for (Line* const line : backlog.lines()) {
    const Work& work = line->first();
    const Standing standing = standing_of(work.seat);
    const Candidate job = describe(*line, standing);
    const bool is_short = job.length == Candidate::Length::kShort && job.hogs_of_kind == 0;
    const Bid bid{line->last_start, job.load, job.amounts, work.priority, work.seat, is_short};
    const Rank rank = rank_of(bid, standing, row, line->queue.front().ticket);
    contenders_.push_back({line, row, bid, rank, job});
  }
  if (contenders_.size() > 1) std::ranges::sort(contenders_, {}, &Contender::rank);
}

void Admission::judge_all(const Backlog& backlog, const Crew& crew, Instant now) {
  constexpr std::size_t kMostBidders = 4 * Row::kMostBids;
  gather(backlog, now);
  room_.cores = books_.cores();
  room_.use = sum_of(books_.use(), neighbours_.use());
  bidders_.clear();
  for (Contender& contender : contenders_) {
    if (contender.line != nullptr) judge(contender, crew, now);
    if (contender.bids && bidders_.size() < kMostBidders) bidders_.push_back(&contender);
  }
}

// Work bids only for what it could use at once, so that nothing is kept free in vain.
void Admission::judge(Contender& contender, const Crew& crew, Instant now) {
  const Line& line = *contender.line;
  Verdict& verdict = contender.verdict;
  contender.bids = false;
  if (is_light(line)) {
    verdict = judge_light(line, crew);
    return;
  }
  verdict = both({line.queue.size()}, both(judge_threads(line, crew), judge_kind(line, now)));
  if (verdict.count == 0) return;

  const Room room = room_for(contender, now);
  contender.bids = true;
  contender.bid.amounts = bid_for(contender.job, room);
  if (!line.first().is_resumed) verdict = both(verdict, judge_stocks(contender.job, room));
  if (verdict.count == 0) {
    contender.bid.load = 0;
    contender.bid.is_short = 0;
    return;
  }
  verdict = both(verdict, judge_cores(contender.job, room));
}

Room Admission::room_for(const Contender& contender, Instant now) const {
  Room room = room_;
  const bool has_slice = now < contender.line->slice_end;
  for (const Contender* ahead : bidders_) {
    const Bid& bid = ahead->bid;
    for (const Stock stock : kStocks) room.amounts_ahead[stock] += bid.amounts[stock];
    const bool is_urgent = bid.seat == contender.bid.seat && bid.priority > contender.bid.priority;
    if (has_slice && ahead->line == nullptr && !is_urgent) continue;
    room.load_ahead += bid.load;
    room.short_ahead += bid.is_short;
    room.is_urgent_ahead |= is_urgent && bid.load > 0;
  }
  return room;
}

// Threads are the pool's own, so its own record of turns decides who gets one.
Opening Admission::choose() {
  const auto turn_of = [this](const Contender& contender) {
    const Entry& first = contender.line->queue.front();
    return std::tuple(books_.last_turn_of(first.work->seat), -std::int64_t{first.work->priority},
                      first.ticket);
  };
  const Contender* chosen = nullptr;
  for (const Contender& contender : contenders_) {
    if (contender.verdict.count == 0) continue;
    if (chosen == nullptr || turn_of(contender) < turn_of(*chosen)) chosen = &contender;
  }
  if (chosen == nullptr) return {};
  return {chosen->line, chosen->verdict.count, chosen->verdict.ground};
}

void Admission::post(Instant now) {
  constexpr Duration kBetweenKnocks = std::chrono::milliseconds(2);
  Row& row = neighbours_.own();
  std::uint32_t count = 0;
  bool waits_for_cores = false;
  for (const Contender* bidder : bidders_) {
    if (bidder->line == nullptr || count == row.bids.size()) continue;
    row.bids[count++].store(bidder->bid);
    waits_for_cores |= bidder->verdict.holdup == Holdup::kCores;
  }
  const bool begins_to_bid = row.bid_count.exchange(count, std::memory_order_relaxed) == 0;
  row.use.store(books_.use());
  row.posted_at.store(now, std::memory_order_relaxed);
  has_posted_work_ = count > 0 || books_.heavy_claims() > 0;

  // Others' claims may be predictions that nobody has had cause to check.
  if (waits_for_cores && begins_to_bid && now >= next_knock_) {
    next_knock_ = now + kBetweenKnocks;
    neighbours_.knock_on_claimants();
  }
  const auto first = std::ranges::find_if(
      bidders_, [](const Contender* bidder) { return bidder->bid.load >= kWholeCore / 2; });
  if (first == bidders_.end() || (*first)->line != nullptr) return;
  const bool keeps_core = std::ranges::any_of(contenders_, [](const Contender& contender) {
    return contender.verdict.count > 0 && contender.bid.load >= kWholeCore;
  });
  const Load wanted = std::max((*first)->bid.load, kWholeCore);
  const bool fits = room_.use.load + wanted - kWholeCore < room_.cores * kWholeCore;
  if (fits && !keeps_core) neighbours_.knock((*first)->row);
}

}  // namespace jobmill::pool
