// Single-steps a static program under qemu-user, keeps a shadow call stack, and unwinds at every instruction.
// Usage: single_step SOCKET STEPS PROGRAM PROGRAM_WITHOUT_TABLES. With PMP_SHOW_WRONG set, it lists the failures.

#include <elf.h>

#include <cstdio>
#include <set>

#include "base/text.h"
#include "rsp/client/description.h"
#include "rsp/wire/link.h"
#include "unwind/walk.h"

namespace pmp {
namespace {

constexpr uint64_t kStackSize = 1 << 20;
constexpr uint64_t kMostRead = 2040;

/// Unwinds with what one file offers.
class Unwinder {
 public:
  Unwinder(const std::string& path, const Arch& arch, Range stack)
      : modules_(ModuleFinder(
            {}, [](auto&&...) { return Fd(); }, [](auto&&...) {})) {
    const auto file = std::make_shared<CodeFile>(CodeFile{path, "", Fd::open(path)});
    const auto map = std::make_shared<MemoryMap>();
    for (const Segment& segment : ElfHead::parse(file->content.read_at(0, CodeFile::kHeadSize)).segments) {
      if (segment.type != PT_LOAD || !segment.executable) continue;
      map->mappings.push_back(
          {{segment.address, segment.address + segment.memory_size}, segment.offset, 1, true, false, path, file});
    }
    map->mappings.push_back({stack});
    space_.emplace(arch, modules_, map);
  }

  void check(const Registers& registers, const std::vector<MemoryCopy>& stack, const std::vector<Address>& shadow) {
    unwind(*space_, registers, stack, walk_);
    const Arch& arch = space_->arch();
    bool same = walk_.end == StackEnd::complete && walk_.frames.size() == shadow.size() + 1;
    size_t depth = 1;
    for (; depth < std::min(walk_.frames.size(), shadow.size() + 1); ++depth) {
      if (arch.untagged(walk_.frames[depth].site->code.pointer) != shadow[shadow.size() - depth]) break;
    }
    same &= depth == walk_.frames.size();
    right += same ? 1 : 0;
    if (!same && std::getenv("PMP_SHOW_WRONG") != nullptr) {
      const Site& site = *walk_.frames[depth - 1].site;
      fmt::print(stderr, "{} {:x} frame {} end {}\n",
                 site.module == nullptr ? "?" : base_name(site.module->module().path()), site.code.pointer, depth - 1,
                 static_cast<int>(walk_.end));
    }
  }

  uint64_t right = 0;

 private:
  ModuleCache modules_;
  std::optional<AddressSpace> space_;
  Walk walk_;
};

/// Tells calls and returns from what happens to the registers, so that it shares nothing with the unwinder.
class ShadowStack {
 public:
  explicit ShadowStack(ElfFile& program) : program_(program), arch_(*program.head().arch) {}

  void step(const Registers& before, const Registers& after, const StackMemory& memory) {
    const Address sp = after.value[arch_.sp];
    if (!returns.empty() && after.pc == returns.back() && sp >= pointers_.back()) {
      returns.pop_back();
      pointers_.pop_back();
      return;
    }
    Address back = 0;
    if (arch_.link != kNoRegister) {
      back = before.pc + size_at(before) + arch_.delay_slot;
      if (arch_.untagged(after.value[arch_.link]) != back) return;
    } else {
      back = memory.word(sp).value_or(0);
      if (sp != before.value[arch_.sp] - arch_.word_size || back - before.pc - 2 > 6 ||
          after.pc - before.pc - 1 < back - before.pc)
        return;
    }
    if (after.pc == back) return;
    returns.push_back(back);
    pointers_.push_back(before.value[arch_.sp]);
  }

  Address callers_sp() const { return pointers_.empty() ? 0 : pointers_.back(); }

  std::vector<Address> returns;

 private:
  uint64_t size_at(const Registers& registers) {
    const uint64_t half = ByteCursor(program_.bytes_at({registers.pc})).number(2);
    if (&arch_ == &arch_riscv64()) return (half & 3) == 3 ? 4 : 2;
    return registers.thumb && half >> 11 < 0x1d ? 2 : 4;
  }

  ElfFile& program_;
  const Arch& arch_;
  std::vector<Address> pointers_;
};

bool is_mips_branch(ElfFile& program, Address pc) {
  const uint64_t word = program.head().arch->load(program.bytes_at({pc}).substr(0, 4));
  const uint64_t opcode = word >> 26;
  if (opcode == 0) return (word & 0x3e) == 0x08;
  if (opcode == 0x11) return (word >> 21 & 31) == 8;
  return opcode < 8 || opcode >> 2 == 5;
}

/// False when the program has ended.
bool advance(Link& link, ElfFile& program, Address pc) {
  const auto exclusive = [&](Address address, uint32_t kind) {
    return (ByteCursor(program.bytes_at({address})).u32() & 0x3fc00000) == kind;
  };
  if (program.head().arch != &arch_aarch64() || !exclusive(pc, 0x08400000))
    return link.call("s").data.starts_with("T05");
  // A step between an exclusive load and its store makes the store fail, for ever. So run to the end of their loop.
  while (!exclusive(pc, 0x08000000)) pc += 4;
  link.call(fmt::format("Z0,{:x},4", pc + 8));
  const bool stopped = link.call("c").data.starts_with("T05");
  return link.call(fmt::format("z0,{:x},4", pc + 8)).ok() && stopped;
}

void run(const std::string& socket, uint64_t most_steps, const std::string& with_tables, const std::string& without) {
  Link link(connect_to(socket, now() + 10 * kSecond), 60 * kSecond);
  const bool is_described = contains(link.call("qSupported:xmlRegisters=i386").data, "qXfer:features:read+");
  const auto read_description = [&](const std::string& name) {
    Bytes text;
    for (Bytes part = "m"; part.starts_with('m'); text += unescape_binary(ByteView(part).substr(1))) {
      part = link.call(fmt::format("qXfer:features:read:{}:{:x},7f0", name, text.size())).data;
    }
    return text;
  };
  const auto program = ElfFile::open(with_tables);
  const Description description = is_described ? Description::load(read_description, program->head().arch)
                                               : Description::usual(*program->head().arch);
  const Arch& arch = description.layout.arch();
  const auto read_registers = [&] { return description.layout.decode(from_hex(link.call("g").data).value()).value(); };

  Registers registers = read_registers();
  const Address top = registers.value[arch.sp] + 64;
  std::vector<MemoryCopy> stack{{top - kStackSize, Bytes(kStackSize, '\0')}};
  const auto refresh = [&](Address start, uint64_t size) {
    const Bytes fresh = from_hex(link.call(fmt::format("m{:x},{:x}", start, size)).data).value();
    stack[0].bytes.replace(start - stack[0].start, fresh.size(), fresh);
  };
  ShadowStack shadow(*program);
  Unwinder full(with_tables, arch, stack[0].range());
  Unwinder bare(without, arch, stack[0].range());
  std::set<Address> places;
  uint64_t steps = 0;
  for (; steps < most_steps && advance(link, *program, registers.pc); ++steps) {
    const Registers before = std::exchange(registers, read_registers());
    // QEMU may stop in a delay slot. A CPU never does: it reports the branch.
    if (arch.delay_slot != 0 && registers.pc == before.pc + 4 && is_mips_branch(*program, before.pc)) {
      advance(link, *program, registers.pc);
      registers = read_registers();
    }
    // Registers are saved at one end of a frame, so reading there keeps our copy true where it matters.
    const Address start = registers.value[arch.sp] - arch.red_zone;
    refresh(start, std::min<uint64_t>(kMostRead, top - start));
    if (shadow.callers_sp() > start + kMostRead) refresh(shadow.callers_sp() - 256, 256);
    shadow.step(before, registers, StackMemory(stack, arch.word_size, arch.byte_order));
    places.insert(registers.pc);
    full.check(registers, stack, shadow.returns);
    bare.check(registers, stack, shadow.returns);
  }
  fmt::print("steps={} places={} right_with={} right_without={}\n", steps, places.size(), full.right, bare.right);
}

}  // namespace
}  // namespace pmp

int main(int argc, char** argv) {
  try {
    if (argc != 5) return 2;
    pmp::run(argv[1], std::stoull(argv[2]), argv[3], argv[4]);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
