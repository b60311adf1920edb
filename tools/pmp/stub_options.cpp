#include "base/error.h"
#include "pmp/options.h"

namespace pmp {

void add_stub_options(Command& command, Arguments& arguments) {
  RemoteOptions& remote = arguments.remote;
  command.option("--arch", "CPU", "fail unless the target is one of: " + arch_names(),
                 [&remote](const std::string& given) {
                   remote.arch = arch_named(given);
                   if (remote.arch == nullptr) fail<UsageError>("--arch: '{}' is not one of {}", given, arch_names());
                 });
  command.duration("--timeout", "give up on a stub that has not answered for this long (5s)", remote.timeout);
}

void add_remote_options(Command& command, Arguments& arguments) {
  RemoteOptions& remote = arguments.remote;
  command.text("address", "HOST:PORT", "where gdbserver listens", remote.address).required = true;
  add_stub_options(command, arguments);
  command.choice("--stop", "auto|batch|thread", "all threads in one write, or one thread at a time (auto)",
                 remote.method);
  command.flag("--reconnect", "when the link fails, connect again and carry on", remote.reconnect);
}

}  // namespace pmp
