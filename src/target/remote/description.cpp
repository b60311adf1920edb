#include "target/remote/description.h"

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
  };

  explicit DescriptionReader(const std::function<Bytes(const std::string&)>& read) : read_(read) {
    include("target.xml", 0);
  }

  std::string architecture;
  std::vector<Register> registers;

 private:
  static constexpr int kMaxDocuments = 64;
  static constexpr int kMaxDepth = 16;
  static constexpr size_t kMaxRegisters = 8192;
  static constexpr uint32_t kMaxRegisterBits = 1 << 20;

  [[noreturn]] static void refuse(std::string_view problem) {
    fail("the stub's description of its CPU {}; check that this is a gdbserver, version 7.11 or later", problem);
  }

  void include(const std::string& name, int depth) {
    if (++documents_ > kMaxDocuments) refuse("includes too many files");
    if (name.find_first_of("$#}*:") != std::string::npos) refuse("includes a file with an impossible name");
    const Bytes text = read_(name);
    pugi::xml_document document;
    if (!document.load_buffer(text.data(), text.size())) refuse("is missing or is not XML");
    visit(document, depth);
  }

  void visit(const pugi::xml_node& parent, int depth) {
    if (depth > kMaxDepth) refuse("nests too deeply");
    for (const pugi::xml_node& node : parent.children()) {
      const std::string_view tag = node.name();
      if (tag == "architecture") architecture = trim(node.child_value());
      if (tag == "xi:include") include(node.attribute("href").value(), depth + 1);
      if (tag == "target" || tag == "feature") visit(node, depth + 1);
      if (tag != "reg") continue;
      const uint32_t size = node.attribute("bitsize").as_uint();
      if (registers.size() == kMaxRegisters || size > kMaxRegisterBits) refuse("has too many or too large registers");
      const uint32_t next = registers.empty() ? 0 : registers.back().number + 1;
      registers.push_back({node.attribute("name").value(), node.attribute("regnum").as_uint(next), size / 8});
    }
  }

  const std::function<Bytes(const std::string&)>& read_;
  int documents_ = 0;
};

}  // namespace

Description Description::load(const std::function<Bytes(const std::string&)>& read) {
  DescriptionReader reader(read);
  const Arch* arch = arch_for_gdb(reader.architecture);
  if (arch == nullptr) {
    fail("the target's CPU is '{}', which pmp does not know; it knows {}", reader.architecture, arch_names());
  }
  std::stable_sort(reader.registers.begin(), reader.registers.end(),
                   [](const auto& a, const auto& b) { return a.number < b.number; });
  Description description{RegisterLayout(*arch)};
  int found = 0;
  for (const auto& [name, number, size] : reader.registers) {
    const Reg role = description.layout.add(name, size);
    if (role == arch->sp) description.sp_number = number;
    if (role == RegisterLayout::kPc) description.pc_number = number;
    found += role == arch->sp || role == RegisterLayout::kPc ? 1 : 0;
  }
  if (found < 2) fail("the stub does not describe its registers; use a gdbserver that was built with XML descriptions");
  return description;
}

std::vector<int> processes_named(ByteView list, std::string_view name) {
  pugi::xml_document document;
  document.load_buffer(list.data(), list.size());
  std::vector<int> pids;
  for (const pugi::xml_node& item : document.child("osdata").children("item")) {
    const auto column = [&](const char* wanted) { return item.find_child_by_attribute("name", wanted).text(); };
    if (base_name(cut(column("command").get(), ' ').first) == name) pids.push_back(column("pid").as_int());
  }
  return pids;
}

}  // namespace pmp
