// The options of a lane's jobs. Jobs in a row with equal options share one copy, which is charged
// once, for as long as any of them has it.
#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>

#include "engine/sizes.hpp"
#include "parts/ledger.hpp"

namespace jobmill::engine {

struct Key;
struct Family;
using KeyPointer = boost::intrusive_ptr<Key>;
using FamilyPointer = boost::intrusive_ptr<Family>;

// Counted without atomic instructions, which would take a twentieth of a small job's time.
struct KeptOptions : boost::intrusive_ref_counter<KeptOptions, boost::thread_unsafe_counter> {
  // `latest` points to the lane's last copy, while there is one.
  KeptOptions(const Options& options, KeptOptions*& latest);
  KeptOptions(const KeptOptions&) = delete;
  KeptOptions& operator=(const KeptOptions&) = delete;
  ~KeptOptions();

  bool equal(const Options& other) const { return are_empty ? other.empty() : *shared == other; }

  const bool are_empty;
  const SharedOptions shared;
  // What they add to each job's footprint.
  const std::size_t stored_bytes;
  const std::size_t bytes_to_come;
  const std::size_t bytes_in_indexes;
  Charge charge;
  KeyPointer key;        // if they name one
  FamilyPointer family;  // if they are a child's

 private:
  KeptOptions*& latest_;
};

class OptionsPointer {
 public:
  OptionsPointer(const Options& options, KeptOptions*& latest) {
    const bool is_same = latest != nullptr && latest->equal(options);
    kept_ = is_same ? latest : new KeptOptions(options, latest);
  }

  const Options& operator*() const { return *kept_->shared; }
  const Options* operator->() const { return kept_->shared.get(); }
  KeptOptions& kept() const { return *kept_; }

 private:
  boost::intrusive_ptr<KeptOptions> kept_;
};

}  // namespace jobmill::engine
