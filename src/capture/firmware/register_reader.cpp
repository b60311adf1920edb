#include "capture/firmware/register_reader.h"

#include <algorithm>

#include "base/text.h"
#include "capture/firmware/firmware_check.h"

namespace pmp {
namespace {

Bytes block_in(const Reply& reply) {
  // A task that waits has no value for some registers. pyOCD has none for any when a read has failed.
  Bytes digits = reply.failed() || reply.data.find_first_not_of('x') == Bytes::npos ? "" : reply.data;
  std::replace(digits.begin(), digits.end(), 'x', '0');
  return from_hex(digits).value_or("");
}

}  // namespace

RegisterReader::RegisterReader(AllStopSession& session, const Description& description, Firmware& firmware,
                               size_t cores, CaptureQueue& queue)
    : session_(session), link_(session.link()), layout_(description.layout), queue_(queue) {
  const Bytes block = block_in(link_.call("g"));
  const auto registers = layout_.decode(block);
  if (!registers) fail("the stub gives no registers; check that it can halt this core");
  note_if_in_reset(registers->pc, firmware, session.stub(), queue);
  const BareMetalTable& cpu = layout_.arch().bare_metal;
  for (const Reg role : cpu.system_registers) {
    const auto number = description.number_of(role);
    if (number && !layout_.read(block, role)) extras_.emplace_back(role, *number);
  }
  has_process_sp_ = description.number_of(RegisterLayout::kProcessSp).has_value();
  if (!has_process_sp_ && cpu.exceptions) instruction_ = firmware.process_sp_reader();
  if (!instruction_) return;
  has_process_sp_ = session.stub().steps_in_private() && cores == 1;
  if (has_process_sp_) return;
  instruction_.reset();
  queue_.include(fact::kStubNotes, Remark::no_psp_register);
}

void RegisterReader::request(RegisterReplies& replies, bool running) {
  link_.send("g", [&replies](const Reply& reply) { replies.block = block_in(reply); });
  if (!running) return;
  for (const auto& [role, number] : extras_) {
    link_.send(fmt::format("p{:x}", number), [&arch = layout_.arch(), &replies, wanted = role](const Reply& reply) {
      const Bytes value = block_in(reply);
      if (value.size() == arch.word_size) replies.extras.emplace_back(wanted, arch.load(value));
    });
  }
}

std::optional<Registers> RegisterReader::decode(const RegisterReplies& replies) const {
  auto registers = layout_.decode(replies.block);
  if (!registers) return std::nullopt;
  for (const auto& [role, value] : replies.extras) layout_.assign(*registers, role, value);
  return registers;
}

void RegisterReader::step_for_process_sp(RegisterReplies& replies) {
  const uint64_t status = layout_.read(replies.block, RegisterLayout::kStatus).value_or(0);
  if (!instruction_ || (status & instruction_->unsafe_status) != 0) return;
  const std::string undo = "G" + to_hex(replies.block);
  Bytes changed = replies.block;
  layout_.write(changed, RegisterLayout::kPc, instruction_->address);
  session_.set_undo(undo);
  const bool stepped = link_.call("G" + to_hex(changed)).ok() && !link_.call("s").failed();
  link_.send("g", [this, &replies, stepped, instruction = *instruction_](const Reply& reply) {
    const auto after = layout_.decode(block_in(reply));
    if (stepped && after && after->pc == instruction.address + instruction.size) {
      replies.extras.emplace_back(RegisterLayout::kProcessSp, after->value[instruction.destination]);
    }
  });
  link_.call(undo);
  session_.set_undo("");
  queue_.include(fact::kStubNotes, Remark::psp_read_by_stepping);
}

}  // namespace pmp
