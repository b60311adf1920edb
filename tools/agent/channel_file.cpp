#include "agent/channel_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/text.h"

namespace pmp::agent {

ChannelFile::ChannelFile(const std::string& directory) {
  Fd file = Fd::in_memory("");
  if (!file) {
    const std::string path = fmt::format("{}/{}{}-channel", directory, kNamePrefix, getppid());
    file = Fd(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    unlink(path.c_str());
  }
  file_ = file.get() == kChannelFd ? std::move(file) : Fd(dup3(file.get(), kChannelFd, O_CLOEXEC));
  send("");
}

ChannelFile::~ChannelFile() {
  own_.heartbeat = ChannelHeader::kEnded;
  if (file_.write_at(kAgentSide.header_offset, own_.encode())) file_.truncate(kHostSide.ring_offset);
}

std::vector<Command> ChannelFile::receive() {
  const auto header = from_hex(file_.read_at(kHostSide.header_offset, 2 * ChannelHeader::kSize));
  const auto host = ChannelHeader::decode(header.value_or(""));
  if (!host) return {};
  if (host->heartbeat != host_.heartbeat) heard_at_ = now();
  host_ = *host;
  while (own_.consumed != host_.written) {
    const Range piece = kHostSide.piece(own_.consumed, host_.written - own_.consumed);
    const auto bytes = from_hex(file_.read_at(piece.start, piece.size()));
    if (!bytes) fail<FormatError>("the line has damaged a command; try again, perhaps with a lower --baud");
    commands_.feed(*bytes);
    own_.consumed += piece.size();
  }
  std::vector<Command> commands;
  while (const auto message = commands_.next()) commands.push_back(decode_command(*message));
  return commands;
}

void ChannelFile::send(ByteView bytes) {
  produced_ += bytes.size();
  waiting_.append(bytes);
  ByteView rest = ByteView(waiting_).substr(0, kAgentSide.ring_size - (own_.written - host_.consumed));
  const size_t taken = rest.size();
  bool written = true;
  while (!rest.empty()) {
    const Range piece = kAgentSide.piece(own_.written, rest.size());
    written = written && file_.write_at(piece.start, rest.substr(0, piece.size()));
    rest.remove_prefix(piece.size());
    own_.written += piece.size();
  }
  waiting_.erase(0, taken);
  own_.beat();
  if (!written || !file_.write_at(kAgentSide.header_offset, own_.encode()))
    fail("cannot write to the channel: {}", errno_text(errno));
}

}  // namespace pmp::agent
