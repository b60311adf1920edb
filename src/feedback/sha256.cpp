#include "feedback/sha256.h"

#include <sha2.h>

#include <array>

namespace pmp {

std::string sha256_of(ByteView data) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> text{};
  return SHA256Data(reinterpret_cast<const uint8_t*>(data.data()), data.size(), text.data());
}

}  // namespace pmp
