// Bytes from a runner, read as the daemon reads them. A frame that is written back is the same.
#include "link/frames.hpp"

#include "fuzz.hpp"
#include "protocol/json_text.hpp"

using namespace jobmill;

void try_input(std::string_view input) {
  static protocol::JsonReader reader;
  ByteBuffer received;
  received.append(input);
  std::string_view bytes = received.view();
  try {
    for (std::string_view before = bytes;
         auto frame = link::read_frame(bytes, link::kMaxFrameFromRunner); before = bytes) {
      require(frame->rest.size() + sizeof(link::Header) + bytes.size() == before.size());
      if (frame->type == link::Type::kFailed) frame->take<link::FailureFields>();
      if (frame->type == link::Type::kProgress) frame->take<double>();
      const std::string_view text = frame->take_text();
      if (frame->type != link::Type::kSucceeded || !frame->rest.empty()) continue;
      ByteBuffer again;
      link::write_frame(again, frame->type, frame->slot, text);
      require(before.starts_with(again.view()));
      reader.check_padded(text);
    }
  } catch (const link::Corrupt&) {
    return;
  }
}
