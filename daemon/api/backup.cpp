// `backup`: the store as it is now, as notifications that the caller puts together.
#include "api/methods.hpp"
#include "base/json_object.hpp"
#include "store/snapshot.hpp"

namespace jobmill::api {
namespace {

using SharedSnapshot = std::shared_ptr<store::Snapshot>;
using Pieces = std::vector<store::Snapshot::Piece>;

std::optional<SharedSnapshot> take_snapshot(store::Reader& reader) {
  return store::Snapshot::take(reader.connection());
}

Pieces next_pieces(store::Reader& reader, const SharedSnapshot& snapshot) {
  return snapshot->next(reader.connection());
}

void send_piece(Call& call, const store::Snapshot::Piece& piece) {
  JsonObject params;
  params.raw("id", call.tag().id).scalar("offset", piece.offset);
  params.raw("data", R"({"$bytes":")" + encode_base64(piece.bytes) + "\"}");
  call.caller().notify("backup", params.close());
}

}  // namespace

Routine<> send_backup(Call& call, protocol::Params params) {
  params.finish();
  if (call.tag().id.empty()) co_return;
  const std::optional<SharedSnapshot> snapshot = co_await read_store(call, &take_snapshot);
  if (!snapshot) throw Error(Reason::kStorage, "there is no store yet, since its disk is full");
  if (!*snapshot) {
    throw Error(Reason::kConflict, std::to_string(store::Snapshot::kMostAtOnce) +
                                       " backups are under way; wait for one, or end it");
  }
  std::size_t bytes = 0;
  while (true) {
    // The read waits while the caller has much unread.
    const Pieces pieces = co_await read_store(call, &next_pieces, *snapshot);
    if (pieces.empty()) break;
    for (const store::Snapshot::Piece& piece : pieces) {
      send_piece(call, piece);
      bytes += piece.bytes.size();
    }
    // A connection whose client has gone is closed only between its reads.
    co_await pause_for(call, Duration::zero());
  }
  call.answer(JsonObject().scalar("bytes", bytes).close());
}

}  // namespace jobmill::api
