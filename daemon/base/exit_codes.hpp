// How Jobmill's own programs end.
#pragma once

namespace jobmill {

enum ExitCode { kSuccess = 0, kFailure = 1, kWrongUsage = 2, kRefusedOrUnreachable = 3 };

}  // namespace jobmill
