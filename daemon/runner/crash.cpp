#include "runner/crash.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <execinfo.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

#include "base/backtrace.hpp"
#include "base/descriptor.hpp"
#include "base/units.hpp"

namespace jobmill::runner {
namespace {

constexpr std::array kFaults{SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
constexpr std::size_t kSignalStackBytes = 64 * kKiB;
constexpr int kMostFrames = 32;
constexpr std::size_t kLongestSymbol = 500;

link::CrashNote* crash_note = nullptr;
pid_t runner_pid = 0;  // a task's forked child inherits the handlers, and must leave no note
std::atomic<pid_t> dying_thread = 0;
void (*after_note)(int signal) = nullptr;
const char* plugin_path = "";
std::span<const char> plugin_file;

thread_local std::unique_ptr<char[]> signal_stack;
thread_local std::span<const char> own_stack;

// dladdr() knows only exported names, so look in the plugin's own symbol table.
const char* plugin_symbol(std::uintptr_t offset) {
  if (plugin_file.empty()) return nullptr;
  const char* const file = plugin_file.data();
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(file);
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(file + header->e_shoff),
                           header->e_shnum);
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB) continue;
    const std::span symbols(reinterpret_cast<const Elf64_Sym*>(file + section.sh_offset),
                            section.sh_size / sizeof(Elf64_Sym));
    for (const Elf64_Sym& symbol : symbols) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      if (offset - symbol.st_value >= symbol.st_size) continue;
      return file + sections[section.sh_link].sh_offset + symbol.st_name;
    }
  }
  return nullptr;
}

void note_frame(std::span<char>& room, const void* address) {
  const auto put = [&room](std::string_view text) {
    room = room.subspan(text.copy(room.data(), std::min(kLongestSymbol, room.size() - 1)));
  };
  Dl_info place{};
  if (::dladdr(address, &place) == 0) return;
  const std::uintptr_t offset =
      static_cast<const char*>(address) - static_cast<const char*>(place.dli_fbase);
  const std::string_view file = place.dli_fname;
  if (file.ends_with("jobmill-runner")) return;
  const bool in_plugin = file == plugin_path;
  const char* name = in_plugin ? plugin_symbol(offset) : nullptr;
  if (name == nullptr) name = place.dli_sname;
  std::array<char, 16> digits{};
  put(name != nullptr ? name : "?");
  put(" ");
  put(in_plugin ? kPluginInBacktrace : file.substr(file.rfind('/') + 1));
  put("+0x");
  put({digits.begin(), std::to_chars(digits.begin(), digits.end(), offset, 16).ptr});
  put("\n");
}

struct Fault {
  int signal = 0;
  const void* instruction = nullptr;
  bool is_stack_overflow = false;
};

// The frames before it are those of the signal's delivery.
std::span<void*> from_fault(std::span<void*> frames, Fault fault) {
  const auto first = std::ranges::find(frames, fault.instruction);
  return first != frames.end() ? std::span(first, frames.end()) : frames;
}

void leave_note(Fault fault) {
  if (crash_note == nullptr || ::getpid() != runner_pid) return;
  pid_t first = 0;
  if (!dying_thread.compare_exchange_strong(first, ::gettid())) {
    if (first == ::gettid()) return;
    while (true) ::pause();  // the first thread to fault ends the process
  }
  crash_note->culprit = current_job;
  if (fault.is_stack_overflow) crash_note->overflowed_stack = own_stack.size() / kKiB;
  ::alarm(1);  // in case the broken process deadlocks below
  std::array<void*, kMostFrames> frames{};
  const int count = ::backtrace(frames.data(), kMostFrames);
  std::span<char> room(crash_note->backtrace);
  // A return address may lie just past its function, so step back into the call. The address
  // of the fault itself is exact, and may be a function's first.
  for (const void* frame : from_fault(std::span(frames).first(count), fault)) {
    const auto* address = static_cast<const char*>(frame);
    note_frame(room, address == fault.instruction ? address : address - 1);
  }
  if (after_note != nullptr) after_note(fault.signal);
}

struct Registers {
  std::uintptr_t instruction = 0;
  std::uintptr_t stack = 0;
};

Registers registers_in([[maybe_unused]] const mcontext_t& context) {
#if defined(__x86_64__)
  return {static_cast<std::uintptr_t>(context.gregs[REG_RIP]),
          static_cast<std::uintptr_t>(context.gregs[REG_RSP])};
#elif defined(__aarch64__)
  return {context.pc, context.sp};
#else
  return {};
#endif
}

// The access lies below the stack, and no further below the stack pointer than a push reaches.
bool is_stack_overflow(const siginfo_t& information, Registers registers) {
  constexpr std::uintptr_t kReach = 4 * kKiB;
  const auto access = std::bit_cast<std::uintptr_t>(information.si_addr);
  const auto end = std::bit_cast<std::uintptr_t>(own_stack.data());
  if (information.si_signo != SIGSEGV || information.si_code <= 0) return false;
  return registers.stack != 0 && access < end && access + kReach >= registers.stack;
}

std::span<const char> find_own_stack() {
  pthread_attr_t attributes;
  if (::pthread_getattr_np(::pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  std::size_t size = 0;
  ::pthread_attr_getstack(&attributes, &lowest, &size);
  ::pthread_attr_destroy(&attributes);
  return {static_cast<const char*>(lowest), size};
}

void on_fault(int signal, siginfo_t* information, void* context) {
  const bool from_outside = information->si_code <= 0 && information->si_pid != ::getpid();
  const Registers registers = registers_in(static_cast<ucontext_t*>(context)->uc_mcontext);
  if (!from_outside) {
    leave_note({signal, std::bit_cast<const void*>(registers.instruction),
                is_stack_overflow(*information, registers)});
  }
  ::signal(signal, SIG_DFL);
  ::raise(signal);
}

}  // namespace

void catch_crashes(link::CrashNote& note, void (*then)(int signal)) {
  after_note = then;
  crash_note = &note;
  runner_pid = ::getpid();
  void* frame = nullptr;
  ::backtrace(&frame, 1);  // its first call loads the unwinder, which a handler could not
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : kFaults) ::sigaction(signal, &action, nullptr);
}

void note_plugin(const std::string& path) {
  plugin_path = ::strdup(path.c_str());  // both last as long as the process
  const Descriptor file(::open(plugin_path, O_RDONLY | O_CLOEXEC));
  const auto size = static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END));
  const void* content = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (content != MAP_FAILED) plugin_file = {static_cast<const char*>(content), size};
}

void add_signal_stack() {
  own_stack = find_own_stack();
  stack_t stack{};
  ::sigaltstack(nullptr, &stack);
  if ((stack.ss_flags & SS_DISABLE) == 0) return;
  signal_stack = std::make_unique_for_overwrite<char[]>(kSignalStackBytes);
  stack = {signal_stack.get(), 0, kSignalStackBytes};
  ::sigaltstack(&stack, nullptr);
}

void remove_signal_stack() {
  const stack_t off{nullptr, SS_DISABLE, 0};
  if (signal_stack) ::sigaltstack(&off, nullptr);
  signal_stack.reset();
}

}  // namespace jobmill::runner

// Stands in for the C library's, which would destroy the plugin's globals under running jobs.
extern "C" [[gnu::visibility("default")]] void exit(int status) noexcept {
  jobmill::runner::leave_note({});
  std::fflush(nullptr);
  ::alarm(0);
  ::_exit(status);
}
