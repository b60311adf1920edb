#pragma once

#include <string>

#include "base/file.h"

namespace pmp {

/// Throws UsageError unless terminals can be set to this rate.
void check_baud(uint32_t baud);

/// Opens it for raw bytes, 8N1 with no flow control, and drops what an earlier client has left unread.
Fd open_serial_port(const std::string& path, uint32_t baud);

}  // namespace pmp
