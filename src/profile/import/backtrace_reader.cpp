// The saved output of a loop around `gdb -batch -ex "thread apply all bt"`, pstack or eu-stack. Each backtrace is one
// sample, and whatever else the loop printed is passed over.
//
//   Thread 2 (Thread 0x7f21 (LWP 413) "worker"):          TID 413:
//   #0  checksum (data=0x5 <frame>) at crc.c:14           #0  0x000055e2 checksum - /usr/bin/app
//   #1  0x00007f21 in start_thread () from /lib/libc.so       crc.c:14:3

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/lines.h"
#include "profile/import/readers.h"

namespace pmp {
namespace {

struct FrameLine {
  uint32_t number = 0;
  std::string_view rest;
};

std::optional<FrameLine> frame_line(std::string_view line) {
  if (!line.starts_with('#')) return std::nullopt;
  const size_t end = std::min(line.find_first_of(" \t"), line.size());
  const auto number = parse_integer<uint32_t>(line.substr(1, end - 1));
  if (!number) return std::nullopt;
  return FrameLine{*number, trim(line.substr(end))};
}

/// Where gdb's list of arguments begins. A name may have " (" too: `function<void (int)>::operator()`.
size_t start_of_arguments(std::string_view text) {
  for (size_t at = text.find(" ("); at != std::string_view::npos; at = text.find(" (", at + 1)) {
    const std::string_view rest = text.substr(at + 2);
    const auto word = std::find_if(rest.begin(), rest.end(), [](unsigned char byte) {
      return std::isalnum(byte) == 0 && byte != '_' && byte != '@' && byte != '#' && byte != '.';
    });
    if (word == rest.end() || *word == '=' || rest == ")" || rest.starts_with(") at ") || rest.starts_with(") from ") ||
        rest.starts_with("...)"))
      return at;
  }
  return std::string_view::npos;
}

/// Without symbol version and parameters, as pmp names functions.
std::string_view plain_name(std::string_view name) {
  name = cut(name, '@').first;
  std::string_view bare = name.substr(0, name.find(" [clone "));
  if (bare.ends_with(" const")) bare.remove_suffix(6);
  if (!bare.ends_with(')') || bare.ends_with("operator()")) return name;
  int open = 0;
  for (size_t at = bare.size(); at-- > 1;) {
    open += static_cast<int>(bare[at] == ')') - static_cast<int>(bare[at] == '(');
    if (open == 0) return bare.substr(0, at);
  }
  return name;
}

struct ParsedFrame {
  std::string name;
  std::string module;
  std::string file;
  uint32_t line = 0;

  /// From "FILE:LINE" or "FILE:LINE:COLUMN".
  void set_place(std::string_view place) {
    for (int numbers = 0; numbers < 2; ++numbers) {
      const size_t colon = place.rfind(':');
      const auto number = parse_integer<uint32_t>(place.substr(colon + 1));
      if (colon == std::string_view::npos || !number) break;
      line = *number;
      place = place.substr(0, colon);
      file = place;
    }
  }

  /// `text` is the frame's line after its number, and `more` the indented line below it.
  ParsedFrame(std::string_view text, std::string_view more) {
    const bool has_address = text.starts_with("0x");
    if (has_address) text = trim(text.substr(std::min(text.find_first_of(" \t"), text.size())));
    if (has_address && !text.starts_with("in ")) {
      parse_eu_stack(text, more);
    } else {
      parse_gdb(has_address ? text.substr(3) : text);
    }
    if (name == "??") name.clear();
  }

  void parse_eu_stack(std::string_view text, std::string_view more) {
    if (text.starts_with("- 1")) text = trim(text.substr(3));  // What -a says of a return address.
    // pt-pmp joins the line with the source file to the frame's.
    if (const size_t gap = text.rfind("   ");
        more.empty() && gap != std::string_view::npos && contains(text.substr(gap), ":")) {
      more = trim(text.substr(gap));
      text = trim(text.substr(0, gap));
    }
    const size_t dash = text.starts_with("- ") ? 0 : text.rfind(" - ");
    if (dash != std::string_view::npos) module = trim(text.substr(dash + 2));
    name = plain_name(trim(text.substr(0, dash)));
    set_place(more);
  }

  void parse_gdb(std::string_view text) {
    const size_t arguments = start_of_arguments(text);
    // pt-pmp writes eu-stack's frames as gdb would, but without arguments.
    const size_t place = arguments == std::string_view::npos ? text.rfind(" at ") : std::string_view::npos;
    name = plain_name(trim(text.substr(0, std::min(arguments, place))));
    if (place != std::string_view::npos) set_place(text.substr(place + 4));
    if (arguments == std::string_view::npos || text.ends_with(')')) return;
    if (const size_t at = text.rfind(") at "); at != std::string_view::npos) set_place(text.substr(at + 5));
    if (const size_t at = text.rfind(") from "); file.empty() && at != std::string_view::npos)
      module = text.substr(at + 7);
  }
};

class BacktraceReader {
 public:
  BacktraceReader(std::string_view text, Import& import) : lines_(text), import_(import) {}

  void run() {
    import_.facts.include(fact::kImported, "backtraces");
    import_.facts.set(fact::kMode, Mode::wall);
    while (lines_.next()) {
      const std::string_view line = lines_.text();
      if (const std::optional<FrameLine> frame = frame_line(line)) {
        begin_frame(*frame);
      } else if (line.starts_with("TID ") || (line.starts_with("Thread ") && line.ends_with(':'))) {
        end_stack();
        begin_thread(line);
      } else if (line.starts_with("Backtrace stopped") || line.starts_with("(More stack frames follow")) {
        // On ARM, gdb says this below the first function of every thread.
        complete_ = contains(line, "previous frame identical") && frame_ && contains(*frame_, "clone");
        end_stack();
      } else if (frame_ && lines_.is_indented()) {
        continue_frame(line);
      }
    }
    end_stack();
  }

 private:
  void begin_thread(std::string_view line) {
    constexpr std::string_view kDigits = "0123456789";
    const size_t open = line.find('"');
    const size_t close = line.rfind('"');
    thread_name_ = open < close ? line.substr(open + 1, close - open - 1) : "";
    std::string_view id = line.substr(0, open);
    for (const std::string_view before : {"(LWP ", "(process "}) {
      if (contains(id, before)) id = id.substr(id.find(before));
    }
    id.remove_prefix(std::min(id.find_first_of(kDigits), id.size()));
    tid_ = parse_integer<int>(id.substr(0, id.find_first_not_of(kDigits))).value_or(0);
  }

  void begin_frame(const FrameLine& frame) {
    frame.number == 0 ? end_stack() : end_frame();
    if (frame.number != path_.size()) {
      fail<FormatError>(
          "{} should be frame #{}; lines are missing, or two debuggers wrote at once, so remove that backtrace",
          lines_.describe(), path_.size());
    }
    frame_ = frame.rest;
    more_ = {};
  }

  /// gdb wraps a frame at the terminal's width, and `bt full` lists variables below it.
  void continue_frame(std::string_view line) {
    const bool in_arguments = frame_->ends_with(',') || frame_->ends_with('(') || frame_->ends_with(" in");
    if (in_arguments || line.starts_with("at ") || line.starts_with("from ") || line.starts_with('(')) {
      *frame_ += frame_->ends_with('(') ? "" : " ";
      *frame_ += line;
    } else {
      more_ = line;
    }
  }

  void end_frame() {
    if (!frame_) return;
    const ParsedFrame parsed(*frame_, more_);
    frame_.reset();
    const Id module = import_.module(parsed.module);
    const Id file = import_.file(parsed.file);
    const Id function = import_.function({parsed.name, "", module, file});
    import_.spend(sizeof(Id));
    path_.push_back(import_.location({module, 0, false, false, {{function, file, parsed.line}}}));
  }

  void end_stack() {
    end_frame();
    std::reverse(path_.begin(), path_.end());
    if (!path_.empty()) import_.add(import_.thread(tid_, thread_name_), path_, {1}, complete_);
    path_.clear();
    complete_ = true;
  }

  Lines lines_;
  Import& import_;
  int tid_ = 0;
  std::string_view thread_name_;
  std::optional<std::string> frame_;
  std::string_view more_;
  std::vector<Id> path_;
  bool complete_ = true;
};

}  // namespace

bool has_backtraces(std::string_view text) {
  for (Lines lines(text); lines.next();) {
    const std::optional<FrameLine> frame = frame_line(lines.text());
    if (frame && frame->number == 0 &&
        (frame->rest.starts_with("0x") || start_of_arguments(frame->rest) != std::string_view::npos))
      return true;
  }
  return false;
}

void read_backtraces(std::string_view text, Import& import) { BacktraceReader(text, import).run(); }

}  // namespace pmp
