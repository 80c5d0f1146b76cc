// Says which jobs may have a request_id, in about 25 bytes a job. It keeps only a hash of each, so
// what it finds must be checked. Any thread may use it.
#pragma once

#include <array>
#include <mutex>
#include <string_view>
#include <vector>

#include "engine/record.hpp"

namespace jobmill::store {

class NameTable {
 public:
  struct Job {
    engine::UserId user = 0;
    engine::Serial serial = 0;
  };

  NameTable();

  // To add a job that is there, or remove one that is not, does nothing.
  void add(std::string_view name, Job job);
  void remove(std::string_view name, engine::Serial serial);

  bool may_have(engine::UserId user, std::string_view name) const;
  std::vector<Job> candidates(std::string_view name) const;

 private:
  // Open addressing: an entry is at its home, or after it with no empty slot between.
  class Shard {
   public:
    struct Entry {
      std::uint32_t hash = 0;
      engine::UserId user = 0;
      engine::Serial serial = 0;  // zero in an empty slot
    };

    void add(Entry entry);
    void remove(std::uint32_t hash, engine::Serial serial);

    template <typename Visit>
    void for_each_with(std::uint32_t hash, Visit visit) const {
      const std::scoped_lock lock(mutex_);
      if (slots_.empty()) return;
      for (std::size_t at = home_of(hash); slots_[at].serial != 0; at = after(at)) {
        if (slots_[at].hash == hash) visit(slots_[at]);
      }
    }

   private:
    std::size_t home_of(std::uint32_t hash) const { return hash * slots_.size() >> 32U; }
    std::size_t after(std::size_t at) const { return at + 1 < slots_.size() ? at + 1 : 0; }
    std::size_t place_of(std::uint32_t hash, engine::Serial serial) const;
    void resize();

    mutable std::mutex mutex_;  // guards the rest
    std::vector<Entry> slots_;
    std::size_t count_ = 0;
  };

  struct Place {
    std::size_t shard;
    std::uint32_t hash;
  };

  // Many, so that to resize one holds nobody up for long.
  static constexpr std::size_t kShards = 512;

  Place place_of(std::string_view name) const;

  std::array<std::uint64_t, 2> secret_{};  // so that no caller can choose ids that collide
  std::array<Shard, kShards> shards_;
};

}  // namespace jobmill::store
