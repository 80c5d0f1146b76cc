#include "link/table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

namespace jobmill::link {

Descriptor Table::create() {
  Descriptor memory(::memfd_create("jobmill-table", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  rlimit file_size{};
  ::getrlimit(RLIMIT_FSIZE, &file_size);  // it limits this kind of memory too
  const auto bytes = static_cast<off_t>(std::min<rlim_t>(sizeof(Layout), file_size.rlim_cur));
  // Sealed, because a runner that shrank it would make the daemon fault.
  if (!memory || ::ftruncate(memory.get(), bytes) != 0 ||
      ::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    throw_errno("cannot make shared memory");
  }
  return memory;
}

Table::Table(int descriptor) {
  void* memory = ::mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED) throw_errno("cannot map shared memory");
  ::madvise(memory, sizeof(Layout), MADV_DONTDUMP);
  const std::size_t bytes = ::lseek(descriptor, 0, SEEK_END);
  size_ = bytes == sizeof(Layout)
              ? kMostSlots
              : std::min<std::size_t>((bytes - sizeof(CrashNote)) / sizeof(Slot), kMostSlots - 1);
  layout_ = static_cast<Layout*>(memory);
}

Table::~Table() { ::munmap(layout_, sizeof(Layout)); }

void Table::release_memory() { ::madvise(layout_, sizeof(Layout), MADV_REMOVE); }

}  // namespace jobmill::link
