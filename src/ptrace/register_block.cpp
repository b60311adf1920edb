#include "ptrace/register_block.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <algorithm>
#include <vector>

namespace pmp {
namespace {

constexpr size_t kLargestRegisterSet = 512;
constexpr size_t kLargest32BitSet = 128;

}  // namespace

const RegisterLayout& ptrace_layout(const Arch& arch) {
  static const std::vector<RegisterLayout> layouts = [] {
    std::vector<RegisterLayout> all;
    for (const Arch* each : all_archs()) all.emplace_back(*each, each->ptrace_registers);
    return all;
  }();
  return *std::find_if(layouts.begin(), layouts.end(), [&](const auto& layout) { return &layout.arch() == &arch; });
}

RegisterBlock::RegisterBlock(const RegisterLayout& layout) : layout_(&layout), bytes_(kLargestRegisterSet, '\0') {}

bool RegisterBlock::load(int tid) {
  tid_ = tid;
  if (const PtraceRequests& own = layout_->arch().ptrace_requests; own.size != 0) {
    bytes_.resize(own.size);
    return ptrace(static_cast<__ptrace_request>(own.get), tid, nullptr, bytes_.data()) == 0;
  }
  bytes_.resize(kLargestRegisterSet);
  iovec wanted{bytes_.data(), bytes_.size()};
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &wanted) != 0) return false;
  bytes_.resize(wanted.iov_len);
  return (bytes_.size() <= kLargest32BitSet) == (layout_->arch().word_size == 4);
}

bool RegisterBlock::store() {
  if (const PtraceRequests& own = layout_->arch().ptrace_requests; own.size != 0)
    return ptrace(static_cast<__ptrace_request>(own.set), tid_, nullptr, bytes_.data()) == 0;
  iovec changed{bytes_.data(), bytes_.size()};
  return ptrace(PTRACE_SETREGSET, tid_, NT_PRSTATUS, &changed) == 0;
}

}  // namespace pmp
