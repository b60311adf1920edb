#include "report/diff/diff_formats.h"

namespace pmp {

const Writers<Diff>& diff_writers() {
  static const Writers<Diff> writers{
      {formats::kTable, write_diff_table},
      {formats::kJson, write_diff_json},
      {formats::kHtml, write_diff_page},
  };
  return writers;
}

}  // namespace pmp
