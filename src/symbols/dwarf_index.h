#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/address.h"
#include "symbols/source_frame.h"

struct Dwarf;

namespace pmp {

/// Finds functions, inlined calls and lines by address.
///
/// It keeps its own indexes: libdw 0.188's need .debug_aranges, which clang omits, and lose inlined functions
/// whose origin is in another unit, as with LTO.
class DwarfIndex {
 public:
  explicit DwarfIndex(Dwarf* dwarf);
  DwarfIndex(const DwarfIndex&) = delete;
  DwarfIndex& operator=(const DwarfIndex&) = delete;
  ~DwarfIndex();

  /// Innermost first. The only frame may have a line but no name. `function` is the symbol's range, if one is known.
  std::vector<SourceFrame> frames_at(FileAddress address, Range function);
  /// Which compiler made the code at `address`, in its own words.
  std::string producer_at(FileAddress address);
  /// Where the rows of the line table begin.
  std::vector<uint64_t> rows_in(Range range);

  /// One copy of a function's code. Its frame has no place of an instruction.
  using OnInstance = std::function<void(const SourceFrame&, const std::vector<Range>& code, bool inlined)>;
  /// Reads all of the debug information, which takes seconds for a large program.
  void for_each_instance(const OnInstance& visit);

  /// libdw has refused some of the data.
  bool damaged() const;

 private:
  class Units;
  std::unique_ptr<Units> units_;
};

}  // namespace pmp
