// The system unit's sandbox, which limits tasks too.
#pragma once

#include <string_view>

namespace jobmill::settings {

bool is_sandboxed();

inline constexpr std::string_view kSendmailHint =
    "the systemd sandbox keeps sendmail from its queue; send mail over SMTP, as in the recipes";

// What to do about an error that the sandbox may have caused, or nothing. Programs say what went
// wrong only in words, so this is the one place that looks at a message's text.
std::string_view sandbox_hint(std::string_view message);

}  // namespace jobmill::settings
