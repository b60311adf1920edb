#include "capture/agent/channel_client.h"

#include "base/error.h"
#include "base/text.h"

namespace pmp::agent {
namespace {

void require_written(const FileResult& result) {
  if (!result) fail("cannot write to the agent: {}; free some memory on the target", result.problem());
}

}  // namespace

void ChannelClient::send(const Command& command) {
  Bytes message;
  put_command(message, command);
  unsent_ += to_hex(message);
  if (std::holds_alternative<Hint>(command)) return;
  timer_.hurry();
  next_round_ = 0;
}

Nanos ChannelClient::advance() {
  // Without acknowledgements, rounds overlap, so that a long round trip does not make them rare.
  const int most_in_flight = stub_.link().in_lockstep() ? 1 : 8;
  if (peer_ != Peer::alive || rounds_in_flight_ == most_in_flight) return kNever;
  if (now() < next_round_) return next_round_;
  // On a noisy line a piece may need another try, and the agent must not read it before that.
  if (pieces_in_flight_ == 0) own_.written = sent_;
  write_commands();
  if (!stub_.link().traits().noisy) own_.written = sent_;
  own_.beat();
  stub_.files().write(fd_, kHostSide.header_offset, to_hex(own_.encode()), require_written);
  ++rounds_in_flight_;
  stub_.files().read(fd_, kAgentSide.header_offset, ChannelHeader::kSize,
                     [this](const std::optional<Bytes>& bytes) { take_header(bytes); });
  return next_round_ = now() + timer_.next(settings_.period);
}

void ChannelClient::write_commands() {
  ByteView rest = ByteView(unsent_).substr(0, kHostSide.ring_size - (sent_ - agent_.consumed));
  const size_t taken = rest.size();
  while (!rest.empty()) {
    const Range piece = kHostSide.piece(sent_, std::min(rest.size(), stub_.files().chunk_size()));
    ++pieces_in_flight_;
    stub_.files().write(fd_, piece.start, rest.substr(0, piece.size()), [this](const FileResult& result) {
      require_written(result);
      if (--pieces_in_flight_ == 0 && own_.written != sent_) next_round_ = 0;
    });
    rest.remove_prefix(piece.size());
    sent_ += piece.size();
  }
  unsent_.erase(0, taken);
}

void ChannelClient::take_header(const std::optional<Bytes>& bytes) {
  constexpr int kFewestQuietRounds = 4;
  --rounds_in_flight_;
  const ChannelHeader header = ChannelHeader::decode(bytes.value_or("")).value_or(agent_);
  if (header.heartbeat == ChannelHeader::kEnded) {
    peer_ = Peer::ended;
    return;
  }
  if (header.written - own_.consumed > kAgentSide.ring_size || own_.written - header.consumed > kHostSide.ring_size)
    fail<FormatError>("its positions in the channel are impossible");
  if (header.heartbeat != agent_.heartbeat) quiet_rounds_ = 0;
  if (quiet_rounds_++ == 0) quiet_since_ = now();
  if (quiet_rounds_ > kFewestQuietRounds && now() - quiet_since_ > settings_.lease) peer_ = Peer::silent;
  agent_ = header;
  // A read that has failed is tried again here, and so at most once in each round.
  if (reads_in_flight_ == 0) requested_ = own_.consumed;
  request_data();
}

void ChannelClient::request_data() {
  // The next heartbeat waits behind all of these.
  const int most_in_flight = stub_.link().in_lockstep() ? 1 : 16;
  while (reads_in_flight_<most_in_flight&& static_cast<int32_t>(agent_.written - requested_)> 0) {
    const Range piece =
        kAgentSide.piece(requested_, std::min<size_t>(agent_.written - requested_, stub_.files().chunk_size()));
    ++reads_in_flight_;
    stub_.files().read(fd_, piece.start, piece.size(),
                       [this, position = requested_, piece](const std::optional<Bytes>& data) {
                         --reads_in_flight_;
                         if (position != own_.consumed || !data || data->size() != piece.size()) return;
                         received_ += *data;
                         own_.consumed += piece.size();
                         request_data();
                       });
    requested_ += piece.size();
  }
}

}  // namespace pmp::agent
