#include "engine/batch.hpp"

#include "engine/sizes.hpp"

namespace jobmill::engine {

std::size_t Change::bytes() const {
  std::size_t total = sizeof *this + heap_bytes(record.task) + heap_bytes(record.name);
  total += heap_bytes(record.args) + heap_bytes(record.value) + heap_bytes(prerequisites);
  if (record.history) total += node_bytes(sizeof(History)) + record.history->bytes();
  if (checkpoint) total += node_bytes(sizeof(Checkpoint)) + block_bytes(checkpoint->bytes());
  if (type == Type::kUpdate) return total;
  if (type != Type::kFinish) total += record.args_apart_size;
  const bool has_long_options = record.options->has_prerequisites() ||
                                record.options->has_callbacks() || record.options->lineage;
  return total + (has_long_options ? record.options->stored_bytes() : record.options->cwd.size());
}

}  // namespace jobmill::engine
