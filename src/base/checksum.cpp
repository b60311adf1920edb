#include "base/checksum.h"

#include <zlib.h>

namespace pmp {

uint32_t crc32_of(std::string_view data) {
  return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size()));
}

}  // namespace pmp
