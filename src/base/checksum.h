#pragma once

#include <cstdint>
#include <string_view>

namespace pmp {

uint32_t crc32_of(std::string_view data);

}  // namespace pmp
