// A flame graph that is complete without its script, which only adds zoom and search.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/checksum.h"
#include "base/units.h"
#include "report/formats/profile_formats.h"
#include "report/formats/text_parts.h"
#include "report/model/call_tree.h"
#include "report/page/markup.h"
#include "report/page/page_data.h"

namespace pmp {
namespace {

// In pixels. flame_svg.js has the same for the rows and letters.
constexpr double kSvgWidth = 1200;
constexpr double kMargin = 12;
constexpr double kGraphWidth = kSvgWidth - 2 * kMargin;
constexpr double kRowHeight = 19;
constexpr double kLetterWidth = 7.25;
constexpr double kControlsHeight = 74;
constexpr double kNarrowest = 0.5;
constexpr Id kMostRows = 200;

std::string shortened(const std::string& text, double width) {
  const auto letters = static_cast<size_t>(std::max((width - 8) / kLetterWidth, 0.0));
  if (letters < 3) return "";
  if (display_width(text) <= letters) return text;
  return fmt::format("{}…", first_letters(text, letters - 1));
}

/// It has the library code unless --own was given.
ViewOptions view_of_graph(const ReportOptions& options) {
  return options.view.own ? options.view_for_people() : view_with_libraries(options);
}

class FlameSvg {
 public:
  explicit FlameSvg(Report& report)
      : report_(report.for_people()),
        summary_(report.summary, view_of_graph(report.options)),
        tree_({.thread_roots = report.options.view.split_threads, .inverted = report.options.inverted}) {}

  Bytes run() {
    lay_out();
    std::string head = fmt::format(R"(<text class="heading" x="{}" y="26">{}</text>)", kMargin,
                                   markup_text(abbreviate(headline(report_.summary), 120)));
    top_ = 34;
    const std::string notes = warning_lines(report_.warnings, {false, static_cast<size_t>(kGraphWidth / kLetterWidth)});
    for (const std::string_view line : split(notes, '\n')) {
      head += fmt::format(R"(<text class="warning" xml:space="preserve" x="{}" y="{}">{}</text>)", kMargin, top_ + 12,
                          markup_text(line));
      top_ += 16;
    }
    const double controls_top = std::exchange(top_, top_ + kControlsHeight);
    std::string frames;
    for (const Box& box : boxes_) frames += write_frame(box);
    const double height = top_ + rows_ * kRowHeight + kMargin;
    return fmt::format(
        R"svg(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}">
<title>{2}</title>
<style>{3}</style>
<defs><pattern id="hatch" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
<rect class="stripe" width="2" height="5"/></pattern></defs>
<rect class="paper" width="100%" height="100%"/>
{4}
<text id="legend" x="{5}" y="{6}">{7}</text>
<g id="frames" transform="translate({5} 0)" data-width="{8}" data-controls-top="{9}" data-controls-height="{10}">
{11}</g>
<metadata id="data">{12}</metadata>
<script><![CDATA[{13}]]></script>
</svg>
)svg",
        kSvgWidth, height, markup_text(program_of(summary_.profile)), embedded::kSvgStyle, head, kMargin,
        top_ - kMargin, legend(), kGraphWidth, controls_top, kControlsHeight, frames, markup_text(search_data()),
        embedded::kSvgScript);
  }

 private:
  struct Box {
    Id node = 0;
    Id depth = 0;
    double left = 0;  ///< As a share.
    size_t first_stack = 0;
  };

  void lay_out() {
    std::vector<Id> ends;
    ends.reserve(summary_.stacks.size());
    for (const StackTotal& stack : summary_.stacks)
      ends.push_back(tree_.place(summary_, stack.thread, stack.stack, stack.end));
    std::vector<double> shares(tree_.nodes.size());
    stack_counts_.resize(shares.size());
    std::multimap<Id, Id> own_stacks;
    for (Id i = 0; i < ends.size(); ++i) {
      shares[ends[i]] += summary_.stacks[i].weight / summary_.weight;
      ++stack_counts_[ends[i]];
      own_stacks.emplace(ends[i], i);
    }
    for (size_t node = shares.size(); node-- > 1;) {
      shares[tree_.nodes[node].parent] += shares[node];
      stack_counts_[tree_.nodes[node].parent] += stack_counts_[node];
    }
    std::vector<double> next_left(shares.size());
    std::vector<Id> depths(shares.size());
    if (!ends.empty()) boxes_.emplace_back();
    for (const Id node : tree_.preorder([&](Id a, Id b) { return shares[a] > shares[b]; })) {
      const Id parent = tree_.nodes[node].parent;
      next_left[node] = std::exchange(next_left[parent], next_left[parent] + shares[node]);
      depths[node] = depths[parent] + 1;
      if (shares[node] * kGraphWidth >= kNarrowest) {
        cut_off_ |= depths[node] >= kMostRows;
        if (depths[node] < kMostRows) boxes_.push_back({node, depths[node], next_left[node], stack_order_.size()});
      }
      for (auto [own, end] = own_stacks.equal_range(node); own != end; ++own) stack_order_.push_back(own->second);
    }
    for (const Box& box : boxes_) rows_ = std::max(rows_, box.depth + 1);
    names_ = label_names(tree_, report_.options);
  }

  /// All stacks, so that a search also counts the frames that are too narrow or too deep to draw.
  std::string search_data() {
    PageData data(false);
    data.add(
        summary_, [](Id /*thread*/) { return 0U; }, 1, summary_.duration);
    return fmt::format(R"({{"by":"{}",{}}})", name_of(report_.options.view.by), data.json_fields(report_.options));
  }

  std::string legend() const {
    if (boxes_.empty()) return "No samples.";
    std::string text = std::ranges::any_of(tree_.labels, &Label::own) ? "Warm bars are your code. " : "";
    text += summary_.profile.has_weights()
                ? "Widths are weights, and have no intervals."
                : "A bar is underlined from the low end of its 95% interval. Hatched bars have under 10 samples.";
    return text + (cut_off_ ? fmt::format(" Bars beyond row {} are left out.", kMostRows) : "");
  }

  /// Warm for own code and cool for libraries, and the same for a name in every graph.
  static std::string colour_class(const Label& label) {
    if (!label.own && label.module.empty()) return "plain";
    return fmt::format("{}{}", label.own ? "warm" : "cool", crc32_of(label.name) % 4);
  }

  std::string write_frame(const Box& box) const {
    const auto first = stack_order_.begin() + static_cast<ptrdiff_t>(box.first_stack);
    const Estimate total = summary_.estimate({first, first + static_cast<ptrdiff_t>(stack_counts_[box.node])});
    const Id id = box.node == 0 ? 0 : tree_.sites[tree_.nodes[box.node].site].label;
    const Label& label = box.node == 0 ? Label{} : tree_.labels[id];
    const std::string& name = box.node == 0 ? "all" : names_[id];
    std::string facts = format_percent(total.share);
    if (total.has_interval()) {
      facts +=
          fmt::format(" (95%: {:.1f} – {:.1f}{}) · {}", total.run_interval.low * 100, total.run_interval.high * 100,
                      total.drifts() ? ", changes over the run" : "", plural(total.count, "sample"));
    }
    if (const std::string place = place_of(label); !place.empty()) facts += " · " + place;
    const double x = box.left * kGraphWidth;
    const double width = total.share * kGraphWidth;
    const double y = top_ + box.depth * kRowHeight;
    // Rough frames are hatched whole, and others underlined from the low end of their interval.
    const double sure =
        total.is_rough() ? 0 : (total.has_interval() ? total.run_interval.low : total.share) * kGraphWidth;
    const auto rect = [&](std::string_view kind, double from, double size) {
      const double height = kind == "unsure" ? 2 : kRowHeight - 1;
      return fmt::format(R"(<rect class="{}" x="{:.2f}" y="{}" width="{:.2f}" height="{}"/>)", kind, from,
                         y + kRowHeight - 1 - height, size, height);
    };
    return fmt::format(
        R"(<g data-depth="{}" data-name="{}"><title>{} · {}</title>{}{}<text x="{:.2f}" y="{}">{}</text></g>)"
        "\n",
        box.depth, markup_text(name), markup_text(name), markup_text(facts),
        rect(box.node == 0 ? "plain" : colour_class(label), x, width),
        box.node == 0 || sure >= width ? "" : rect(total.is_rough() ? "rough" : "unsure", x + sure, width - sure),
        x + 4, y + 13, markup_text(shortened(name, width)));
  }

  const Report& report_;
  Summary summary_;
  CallTree tree_;
  std::vector<Box> boxes_;
  /// The summary's stacks in the order of the tree, so that those of a node and all below it are one stretch.
  std::vector<Id> stack_order_;
  std::vector<size_t> stack_counts_;
  std::vector<std::string> names_;  ///< Of the tree's labels.
  Id rows_ = 0;
  double top_ = 0;
  bool cut_off_ = false;
};

}  // namespace

Bytes write_svg(Report& report, const Style& /*style*/) { return FlameSvg(report).run(); }

}  // namespace pmp
