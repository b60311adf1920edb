#include "rsp/client/description.h"

#include <algorithm>
#include <pugixml.hpp>

#include "base/error.h"
#include "base/text.h"

namespace pmp {
namespace {

class DescriptionReader {
 public:
  struct Register {
    std::string name;
    uint32_t number;
    uint32_t size;
    std::optional<uint32_t> offset;
  };

  explicit DescriptionReader(const std::function<Bytes(const std::string&)>& read) : read_(read) {
    include("target.xml", 0);
  }

  std::string architecture;
  std::vector<Register> registers;

 private:
  static constexpr int kMaxDocuments = 64;
  static constexpr size_t kLongestName = 128;
  static constexpr int kMaxDepth = 16;
  static constexpr size_t kMaxRegisters = 8192;
  static constexpr uint32_t kMaxRegisterBits = 1 << 20;

  [[noreturn]] static void refuse(std::string_view problem) {
    fail("the stub's description of its CPU {}; check that this is a debugger stub, and that it works with gdb",
         problem);
  }

  void include(const std::string& name, int depth) {
    if (++documents_ > kMaxDocuments) refuse("includes more than 64 files");
    if (name.size() > kLongestName || name.find_first_of("$#}*:") != std::string::npos || contains(name, "..") ||
        printable(name) != name)
      refuse("includes a file with an impossible name");
    const Bytes text = read_(name);
    pugi::xml_document document;
    if (!document.load_buffer(text.data(), text.size())) refuse("is missing or is not XML");
    visit(document, depth);
  }

  void visit(const pugi::xml_node& parent, int depth) {
    if (depth > kMaxDepth) refuse("nests more than 16 deep");
    for (const pugi::xml_node& node : parent.children()) {
      const std::string_view tag = node.name();
      if (tag == "architecture") architecture = trim(node.child_value());
      if (tag == "xi:include") include(node.attribute("href").value(), depth + 1);
      if (tag == "target" || tag == "feature") visit(node, depth + 1);
      if (tag != "reg") continue;
      const uint32_t size = node.attribute("bitsize").as_uint();
      if (registers.size() == kMaxRegisters || size > kMaxRegisterBits)
        refuse("has over 8,192 registers, or a huge one");
      const uint32_t next = registers.empty() ? 0 : registers.back().number + 1;
      std::string name = node.attribute("name").value();
      for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
      // lldb-server says where each register is in the reply to `g`.
      const pugi::xml_attribute offset = node.attribute("offset");
      registers.push_back({std::move(name), node.attribute("regnum").as_uint(next), size / 8,
                           offset ? std::optional(offset.as_uint() % kMaxRegisterBits) : std::nullopt});
    }
  }

  const std::function<Bytes(const std::string&)>& read_;
  int documents_ = 0;
};

}  // namespace

Description Description::load(const std::function<Bytes(const std::string&)>& read, const Arch* expected) {
  DescriptionReader reader(read);
  const auto has = [&](std::string_view name) {
    return std::any_of(reader.registers.begin(), reader.registers.end(),
                       [&](const DescriptionReader::Register& reg) { return reg.name == name; });
  };
  const Arch* arch = arch_for_stub(reader.architecture, has, expected);
  if (arch == nullptr) {
    fail("the target's CPU is '{}', which pmp does not know; if it is one of {}, name it with --arch",
         printable(reader.architecture.substr(0, 40)), arch_names());
  }
  if (reader.registers.empty()) return usual(*arch);
  std::stable_sort(reader.registers.begin(), reader.registers.end(),
                   [](const auto& a, const auto& b) { return a.number < b.number; });
  Description description{RegisterLayout(*arch)};
  for (const auto& [name, number, size, offset] : reader.registers) {
    if (offset) description.layout.move_to(*offset);
    description.add(name, number, size);
  }
  if (!description.number_of(arch->sp) || !description.number_of(RegisterLayout::kPc)) {
    fail("the stub's description of its CPU has no stack pointer or no pc; check the stub's set-up for this chip");
  }
  return description;
}

Description Description::usual(const Arch& arch) {
  const std::vector<std::string_view> list = split(arch.stub.usual_registers, ' ');
  if (list.empty()) fail("the stub does not describe its registers; use one that was built with XML descriptions");
  Description description{RegisterLayout(arch)};
  for (size_t i = 0; i < list.size(); ++i) {
    const auto [name, size] = cut(list[i], ':');
    description.add(name, static_cast<uint32_t>(i), parse_integer<uint32_t>(size).value_or(arch.word_size));
  }
  return description;
}

void Description::add(std::string_view name, uint32_t number, uint32_t size) {
  const Reg role = layout.add(name, size);
  if (role != kNoRegister && size <= 8) roles.try_emplace(number, role);
  if (role == layout.arch().sp) sp_number = number;
  if (role == RegisterLayout::kPc) pc_number = number;
}

std::optional<uint32_t> Description::number_of(Reg role) const {
  for (const auto& [number, each] : roles) {
    if (each == role) return number;
  }
  return std::nullopt;
}

std::optional<Registers> Description::expedited(const std::vector<std::pair<uint32_t, Bytes>>& values) const {
  Registers registers;
  bool has_pc = false;
  for (const auto& [number, value] : values) {
    const auto role = roles.find(number);
    if (role != roles.end()) layout.assign(registers, role->second, layout.arch().load(value));
    has_pc |= number == pc_number;
  }
  return has_pc && registers.has(layout.arch().sp) ? std::optional(registers) : std::nullopt;
}

std::vector<Range> ram_in_memory_map(ByteView map) {
  // OpenOCD lists as RAM all that is not flash, peripherals too.
  constexpr uint64_t kLargestRam = 64 << 20;
  constexpr size_t kMostRegions = 256;
  pugi::xml_document document;
  document.load_buffer(map.data(), map.size());
  std::vector<Range> ranges;
  for (const pugi::xml_node& region : document.child("memory-map").children("memory")) {
    const uint64_t start = region.attribute("start").as_ullong();
    const uint64_t size = region.attribute("length").as_ullong();
    if (std::string_view(region.attribute("type").value()) != "ram") continue;
    if (size > kLargestRam || ranges.size() == kMostRegions) return {};
    ranges.push_back({start, start + size});
  }
  return ranges;
}

std::vector<std::pair<std::string, std::string>> threads_in_list(ByteView list) {
  pugi::xml_document document;
  document.load_buffer(list.data(), list.size());
  std::vector<std::pair<std::string, std::string>> threads;
  for (const pugi::xml_node& thread : document.child("threads").children("thread")) {
    threads.emplace_back(thread.attribute("id").value(), thread.attribute("name").as_string(thread.child_value()));
  }
  return threads;
}

std::map<int, std::vector<int>> threads_in_table(ByteView table) {
  pugi::xml_document document;
  document.load_buffer(table.data(), table.size());
  std::map<int, std::vector<int>> threads;
  for (const pugi::xml_node& item : document.child("osdata").children("item")) {
    const auto column = [&](const char* name) { return item.find_child_by_attribute("name", name).text().as_int(); };
    threads[column("pid")].push_back(column("tid"));
  }
  return threads;
}

}  // namespace pmp
