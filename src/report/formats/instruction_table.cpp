#include "report/formats/instruction_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "report/formats/row_text.h"
#include "report/formats/text_parts.h"
#include "report/model/annotation.h"
#include "report/page/source_text.h"

namespace pmp {
namespace {

using ListedCode = Catalog::Instruction;

/// All of a short function, and of a long one those near a sample.
std::vector<const ListedCode*> instructions_to_show(const Annotation& annotation) {
  constexpr size_t kShort = 60;
  constexpr ptrdiff_t kAround = 3;
  const std::vector<ListedCode>& all = annotation.listing->instructions;
  std::vector<const ListedCode*> shown;
  for (const ListedCode& instruction : all) {
    const auto near = annotation.sampled.lower_bound(&instruction - std::min(&instruction - all.data(), kAround));
    if (all.size() <= kShort || (near != annotation.sampled.end() && near->first - &instruction <= kAround))
      shown.push_back(&instruction);
  }
  return shown;
}

std::map<Id, SourceText> sources_of(const std::vector<const ListedCode*>& shown, const Report& report) {
  std::map<Id, std::set<uint32_t>> wanted;
  for (const ListedCode* instruction : shown) wanted[instruction->file].insert(instruction->line);
  std::map<Id, SourceText> sources;
  for (const auto& [file, lines] : wanted) {
    if (file == 0 || report.options.no_source) continue;
    if (auto source = read_source(report.summary.profile.catalog.files[file], lines, report.options.source_dirs))
      sources[file] = std::move(*source);
  }
  return sources;
}

std::string annotated_lines(const Annotation& annotation, const Report& report, const Style& style) {
  constexpr size_t kNumbersWidth = 24;
  const Summary& whole = report.whole();
  const Catalog& catalog = whole.profile.catalog;
  const std::vector<const ListedCode*> shown = instructions_to_show(annotation);
  std::map<Id, SourceText> sources = sources_of(shown, report);
  const size_t room = text_width(style) - std::min(text_width(style) - 1, kNumbersWidth);
  const Id function = annotation.functions[0];
  std::string text = style.dim(fmt::format("  total  {:>13}  ", "95% interval")) +
                     style.bold(abbreviate(fmt::format("{} in {}", whole.view.own_code().short_name_of(function),
                                                       catalog.module_name(annotation.listing->module)),
                                           room)) +
                     "\n";
  const ListedCode* last = nullptr;
  for (const ListedCode* instruction : shown) {
    const bool skips = last != nullptr && last + 1 != instruction;
    if (skips) text += std::string(kNumbersWidth + 2, ' ') + style.dim("⋮") + "\n";
    if (instruction->line != 0 &&
        (last == nullptr || skips || last->line != instruction->line || last->file != instruction->file)) {
      const std::string source =
          fmt::format("{}:{}  {}", base_name(catalog.files[instruction->file]), instruction->line,
                      trim(sources[instruction->file].lines[instruction->line]));
      text += std::string(kNumbersWidth, ' ') + style.dim(abbreviate(trim(source), room)) + "\n";
    }
    last = instruction;
    std::string numbers;
    if (const auto stacks = annotation.sampled.find(instruction); stacks != annotation.sampled.end()) {
      const Estimate share = whole.estimate(stacks->second.total);
      numbers = fmt::format("{:>7}  {}", format_percent(share.share), format_interval(share));
    }
    text += padded(numbers, kNumbersWidth) +
            abbreviate(fmt::format("  {:x}  {}", instruction->address, instruction->text), room) + "\n";
  }
  return text + "\n";
}

}  // namespace

std::string instruction_table(const Report& report, const Style& style) {
  constexpr size_t kUsualFunctions = 3;
  View view(report.whole().profile.catalog, report.options.view);
  std::vector<Annotation> annotations = annotate(
      report.whole(), [&](Id location) { return std::ranges::any_of(view.steps_at(location), &Step::focused); });
  annotations.resize(std::min(annotations.size(), report.options.limit.value_or(kUsualFunctions)));
  std::string text;
  for (const Annotation& annotation : annotations) text += annotated_lines(annotation, report, style);
  return text;
}

}  // namespace pmp
