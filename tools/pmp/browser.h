#pragma once

#include <string>

namespace pmp {

/// A new path in the cache for a page that is only to be looked at. The oldest of those go.
std::string path_for_page(std::string_view ending);

/// Starts $BROWSER or the desktop's browser, and does not wait for it. Where there is none, says where the file is.
void open_in_browser(const std::string& path);

}  // namespace pmp
