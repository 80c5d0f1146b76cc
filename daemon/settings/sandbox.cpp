#include "settings/sandbox.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/text.hpp"

namespace jobmill::settings {
namespace {

// It applies where a message has one of the subjects and one of the signs. Each list has | between
// its parts, and an empty one always matches.
struct Symptom {
  std::string_view subjects;
  std::string_view signs;
  std::string_view hint;
};

constexpr auto kSymptoms = std::to_array<Symptom>({
    {"postdrop|maildrop|/spool/exim|/log/exim|clientmqueue", "", kSendmailHint},
    {"", "Read-only file system",
     "the systemd sandbox forbids writing there; add ReadWritePaths= in a drop-in"},
    {"/home/|/tmp/", "Permission denied|No such file",
     "the systemd sandbox hides /home and /tmp; see ProtectHome= and PrivateTmp="},
    {"/dev/", "Permission denied|No such file",
     "the systemd sandbox hides devices; see PrivateDevices="},
    {"", "Address family not supported",
     "the systemd sandbox forbids that kind of socket; see RestrictAddressFamilies="},
    {"", "no new privileges|effective uid is not 0|must be setuid",
     "the systemd sandbox keeps programs from gaining rights; see NoNewPrivileges="},
    {"", "Operation not permitted",
     "the systemd sandbox may forbid that; see SystemCallFilter= and CapabilityBoundingSet="},
});

bool mentions_any(std::string_view message, std::string_view parts) {
  return std::ranges::any_of(split(parts, '|'),
                             [message](std::string_view part) { return message.contains(part); });
}

}  // namespace

bool is_sandboxed() {
  static const bool kIsSandboxed = std::getenv("JOBMILL_SANDBOX") != nullptr;
  return kIsSandboxed;
}

std::string_view sandbox_hint(std::string_view message) {
  if (!is_sandboxed()) return {};
  for (const Symptom& symptom : kSymptoms) {
    if (mentions_any(message, symptom.subjects) && mentions_any(message, symptom.signs)) {
      return symptom.hint;
    }
  }
  return {};
}

}  // namespace jobmill::settings
