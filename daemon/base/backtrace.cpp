#include "base/backtrace.hpp"

#include <cxxabi.h>
#include <elf.h>

#include <algorithm>
#include <jobmill/bytes.hpp>
#include <memory>
#include <ranges>

#include "base/text.hpp"

namespace jobmill {
namespace {

std::string demangled(const std::string& name) {
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> readable(
      __cxxabiv1::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return readable ? readable.get() : name;
}

// What lies past the end reads as zero.
template <typename Struct>
Struct read_at(std::string_view content, std::size_t offset) {
  Struct read{};
  if (offset <= content.size()) content.copy(reinterpret_cast<char*>(&read), sizeof read, offset);
  return read;
}

std::string_view part_of(std::string_view content, std::size_t offset, std::size_t size) {
  return content.substr(std::min(offset, content.size()), size);
}

std::string_view build_id_among(std::string_view notes) {
  constexpr std::string_view kOwner{ELF_NOTE_GNU, sizeof ELF_NOTE_GNU};
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  while (!notes.empty()) {
    const auto note = read_at<Elf64_Nhdr>(notes, 0);
    const std::size_t start = sizeof note + padded(note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && part_of(notes, sizeof note, note.n_namesz) == kOwner) {
      return part_of(notes, start, note.n_descsz);
    }
    notes = part_of(notes, start + padded(note.n_descsz), notes.size());
  }
  return {};
}

}  // namespace

std::string readable_backtrace(std::string_view noted, const std::string& plugin_path,
                               const std::string& build_id) {
  if (trimmed(noted).empty()) return "";
  const std::string file = plugin_path.substr(plugin_path.rfind('/') + 1);
  const std::string mark = ' ' + std::string(kPluginInBacktrace) + "+0x";
  const std::vector<std::string_view> lines = split(trimmed(noted), '\n');
  std::string text;
  for (const auto& same : lines | std::views::chunk_by(std::ranges::equal_to())) {
    const std::string_view line = same.front();
    const std::string name(line.substr(0, line.find(' ')));
    text += demangled(name) + replaced(line.substr(name.size()), mark, ' ' + file + "+0x");
    if (same.size() > 1) text += " (" + std::to_string(same.size()) + " times)";
    text += '\n';
  }
  text += file + " is " + plugin_path;
  return text + (build_id.empty() ? ", which has no build ID" : ", with build ID " + build_id);
}

std::string build_id_in(std::string_view content) {
  constexpr std::size_t kLongestId = 64;
  const auto header = read_at<Elf64_Ehdr>(content, 0);
  std::string hex;
  for (std::size_t index = 0; index < header.e_phnum && hex.empty(); ++index) {
    const auto segment = read_at<Elf64_Phdr>(content, header.e_phoff + index * sizeof(Elf64_Phdr));
    if (segment.p_type != PT_NOTE) continue;
    const std::string_view notes = part_of(content, segment.p_offset, segment.p_filesz);
    for (const unsigned char byte : build_id_among(notes).substr(0, kLongestId)) {
      hex.append({detail::kHexDigits[byte >> 4], detail::kHexDigits[byte & 15]});
    }
  }
  return hex;
}

}  // namespace jobmill
