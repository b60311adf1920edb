#include "report/model/library_call.h"

#include <utility>

namespace pmp {

Label as_library_call(Label label) {
  if (!label.function.empty()) label.name = std::exchange(label.function, {});
  for (std::string* name : {&label.name, &label.short_function}) {
    if (name->ends_with("@plt")) name->erase(name->rfind('@'));
  }
  return label;
}

}  // namespace pmp
