#include "capture/agent/upload.h"

#include <random>

#include "base/text.h"
#include "base/units.h"
#include "capture/agent/protocol/channel.h"

namespace pmp::agent {
namespace {

struct Writes {
  int in_flight = 0;
  std::optional<std::string> problem;
};

/// Gives what went wrong, or nothing.
std::optional<std::string> write_whole(Stub& stub, int fd, ByteView content) {
  // Enough to fill a link with a long round trip, and few enough for the answer to the last to come within the timeout.
  const int most_in_flight = stub.link().in_lockstep() ? 1 : 32;
  const auto writes = std::make_shared<Writes>();
  for (size_t at = 0; at < content.size() && !writes->problem; at += stub.files().chunk_size()) {
    ++writes->in_flight;
    stub.files().write(fd, at, content.substr(at, stub.files().chunk_size()), [writes](const FileResult& result) {
      --writes->in_flight;
      if (!result && !writes->problem) writes->problem = result.problem();
    });
    if (writes->in_flight == most_in_flight) stub.link().wait([&] { return writes->in_flight <= most_in_flight / 2; });
  }
  stub.link().wait_for_replies();
  return writes->problem;
}

/// Gives what went wrong, or nothing. After a failure there is no file.
std::optional<std::string> upload_to(Stub& stub, const std::string& path, ByteView agent, std::string_view mounts) {
  constexpr unsigned kOnlyForOwner = 0700;
  HostFiles& files = stub.files();
  const FileResult created = files.create_now(path, kOnlyForOwner);
  if (!created) return created.problem();
  // A failed start would end the connection, so this has to be known beforehand. The directory may be a link.
  const Bytes real_path = files.read_link_now(fmt::format("/proc/self/fd/{}", created.value));
  auto problem = forbids_programs(mounts, real_path.empty() ? path : real_path)
                     ? "mounted noexec"
                     : write_whole(stub, created.value, agent);
  files.close(created.value);
  if (problem) files.unlink(path);
  return problem;
}

}  // namespace

const Arch& arch_of_stub(Stub& stub) {
  constexpr size_t kElfHeaderSize = 64;
  const Bytes header = stub.files().read_start_now("/proc/self/exe", kElfHeaderSize);
  if (const Arch* arch = arch_for_elf(header)) return *arch;
  if (header.empty()) fail("the agent needs /proc on the target, and the stub can't read it; mount /proc there");
  fail("there is no agent for the target's CPU, which is {}; pmp knows {}", describe_elf_cpu(header), arch_names());
}

bool forbids_programs(std::string_view mounts, std::string_view path) {
  const std::string escaped = escape_each(path, " \t\\", [](char each) { return fmt::format("\\{:03o}", int{each}); });
  size_t longest = 0;
  bool forbids = false;
  for (const std::string_view line : split(mounts, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 4 || fields[1].size() < longest) continue;
    if (fields[1] != "/" && !escaped.starts_with(fmt::format("{}/", fields[1]))) continue;
    // Of two mounts in one place, the later hides the earlier.
    longest = fields[1].size();
    forbids = contains(fmt::format(",{},", fields[3]), ",noexec,");
  }
  return forbids;
}

std::string upload_agent(Stub& stub, ByteView agent) {
  const RemoteOptions& options = stub.options();
  if (const Nanos byte_time = stub.link().traits().byte_time; byte_time > 0 && options.print) {
    // Escapes, the packets' frames and the waits for replies add about a fifth.
    const auto time = static_cast<Nanos>(1.2 * static_cast<double>(agent.size() * byte_time));
    options.print(fmt::format("pmp: sending the agent ({}), which takes about {} on this line",
                              format_size(agent.size()), format_duration(time)));
  }
  const Bytes mounts = stub.files().read_now("/proc/self/mounts");
  const int gdbserver = parse_integer<int>(stub.files().read_link_now("/proc/self")).value_or(0);
  std::random_device random;
  const std::string name = fmt::format("{}{}-{:08x}{:08x}", kNamePrefix, gdbserver, random(), random());

  std::vector<std::string_view> directories(kUsualDirectories.begin(), kUsualDirectories.end());
  if (!options.agent_directory.empty()) directories = {options.agent_directory};
  std::vector<std::string> problems;
  for (const std::string_view directory : directories) {
    std::string path = fmt::format("{}/{}", directory, name);
    const auto problem = upload_to(stub, path, agent, mounts);
    if (!problem) return path;
    problems.push_back(fmt::format("{}: {}", directory, *problem));
  }
  stub.link().wait_for_replies();
  fail(
      "the agent has no place on the target ({}); with --agent-dir, name a directory that has room for {} and allows "
      "programs, or give --no-agent",
      join(problems, "; "), format_size(agent.size()));
}

}  // namespace pmp::agent
