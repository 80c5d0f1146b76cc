#include "pool/board.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/units.hpp"

namespace jobmill::pool {

static_assert(sizeof(Row) <= 4 * kKiB, "a row fits the smallest page");

Descriptor Board::create() {
  constexpr std::size_t kMostPages = 4096;
  const std::size_t page = ::getpagesize();
  rlimit file_size{};
  ::getrlimit(RLIMIT_FSIZE, &file_size);  // it limits this kind of memory too
  const auto bytes =
      static_cast<off_t>(std::clamp<rlim_t>(file_size.rlim_cur / page, 2, kMostPages) * page);
  Descriptor memory(::memfd_create("jobmill-board", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || ::ftruncate(memory.get(), bytes) != 0 ||
      ::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    throw_errno("cannot make shared memory");
  }
  return memory;
}

Board::Board(int descriptor) { map(descriptor, ::lseek(descriptor, 0, SEEK_END), MAP_SHARED); }

Board::Board() { map(-1, 2 * page_bytes_, MAP_PRIVATE | MAP_ANONYMOUS); }

Board::~Board() { ::munmap(memory_.data(), memory_.size()); }

void Board::map(int descriptor, std::size_t bytes, int flags) {
  void* memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (memory == MAP_FAILED) throw_errno("cannot map shared memory");
  ::madvise(memory, bytes, MADV_DONTDUMP);
  memory_ = {static_cast<char*>(memory), bytes};
}

void Board::confine_to(std::optional<std::uint32_t> row) {
  if (::mprotect(memory_.data(), memory_.size(), PROT_READ) != 0 ||
      (row && ::mprotect(page_of(*row).data(), page_bytes_, PROT_READ | PROT_WRITE) != 0)) {
    throw_errno("cannot protect shared memory");
  }
}

void Board::clear(std::uint32_t row) const {
  ::madvise(page_of(row).data(), page_bytes_, MADV_REMOVE);
}

}  // namespace jobmill::pool
