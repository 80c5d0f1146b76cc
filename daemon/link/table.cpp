#include "link/table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <bit>

namespace jobmill::link {
namespace {

// Memory is spent only on what is in use. Under a limit on file size, all but the head shrinks.
constexpr std::size_t kHeadBytes = 64 * kKiB;  // whole pages, on any machine
constexpr std::size_t kRingBytes = kMiB;
constexpr std::size_t kMostSlots = 1 << 21;
constexpr std::size_t kTableBytes = kHeadBytes + 2 * kRingBytes + kMostSlots * sizeof(Slot);

}  // namespace

Descriptor Table::create() {
  Descriptor memory(::memfd_create("jobmill-table", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  rlimit file_size{};
  ::getrlimit(RLIMIT_FSIZE, &file_size);  // it limits this kind of memory too
  const auto bytes =
      static_cast<off_t>(std::clamp<rlim_t>(file_size.rlim_cur, 4 * kHeadBytes, kTableBytes));
  // Sealed, because a runner that shrank it would make the daemon fault.
  if (!memory || ::ftruncate(memory.get(), bytes) != 0 ||
      ::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    throw_errno("cannot make shared memory");
  }
  return memory;
}

Table::Table(int descriptor) {
  static_assert(sizeof(Head) <= kHeadBytes);
  const std::size_t bytes = ::lseek(descriptor, 0, SEEK_END);
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) throw_errno("cannot map shared memory");
  ::madvise(memory, bytes, MADV_DONTDUMP);
  memory_ = {static_cast<char*>(memory), bytes};
  rings_ = memory_.subspan(kHeadBytes, 2 * std::min(std::bit_floor(bytes / 4), kRingBytes));
  const std::span<char> rest = memory_.subspan(kHeadBytes + rings_.size());
  slots_ = {reinterpret_cast<Slot*>(rest.data()), rest.size() / sizeof(Slot)};
}

Table::~Table() { ::munmap(memory_.data(), memory_.size()); }

void Table::release_slots() { ::madvise(slots_.data(), slots_.size_bytes(), MADV_REMOVE); }

}  // namespace jobmill::link
