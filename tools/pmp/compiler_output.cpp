#include "pmp/compiler_output.h"

#include "base/error.h"

namespace pmp {

void write_compiler_profile(const std::string& /*path*/, const Format& format, Report& /*report*/,
                            const SearchPaths& /*paths*/) {
  fail("this build can't write {}", format.name);
}

}  // namespace pmp
