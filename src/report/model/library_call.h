#pragma once

#include "profile/view.h"

namespace pmp {

/// The label of a library function as something that own code called: the function and not its line, and not its entry
/// in the PLT. Calls with the same short name count as one.
Label as_library_call(Label label);

}  // namespace pmp
