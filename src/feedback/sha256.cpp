// FIPS 180-4. A cryptographic library would be pmp's largest dependency, for this one function.

#include "feedback/sha256.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace pmp {
namespace {

/// The first 32 bits after the point of the square or cube roots of the first primes.
template <size_t Count>
std::array<uint32_t, Count> root_fractions(bool cube) {
  std::array<uint32_t, Count> words{};
  int prime = 1;
  for (uint32_t& word : words) {
    for (int divisor = 0; divisor != prime;) {
      ++prime;
      for (divisor = 2; prime % divisor != 0;) ++divisor;
    }
    const double root = cube ? std::cbrt(prime) : std::sqrt(prime);
    word = static_cast<uint32_t>(std::ldexp(root - std::floor(root), 32));
  }
  return words;
}

void digest_block(const char* block, std::array<uint32_t, 8>& hash) {
  static const auto constants = root_fractions<64>(true);
  using std::rotr;
  std::array<uint32_t, 64> w{};
  for (size_t t = 0; t < 16; ++t) w[t] = __builtin_bswap32(static_cast<uint32_t>(load_number(block + 4 * t, 4)));
  for (size_t t = 16; t < 64; ++t) {
    w[t] = (rotr(w[t - 2], 17) ^ rotr(w[t - 2], 19) ^ w[t - 2] >> 10) + w[t - 7] +
           (rotr(w[t - 15], 7) ^ rotr(w[t - 15], 18) ^ w[t - 15] >> 3) + w[t - 16];
  }
  std::array<uint32_t, 8> state = hash;
  for (size_t t = 0; t < 64; ++t) {
    const auto [a, b, c, d, e, f, g, h] = state;
    const uint32_t first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + constants[t] + w[t];
    const uint32_t second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    state = {first + second, a, b, c, d + first, e, f, g};
  }
  for (size_t i = 0; i < hash.size(); ++i) hash[i] += state[i];
}

}  // namespace

std::string sha256_of(ByteView data) {
  constexpr size_t kBlock = 64;
  Bytes padded = Bytes(data) + '\x80';
  padded.resize((padded.size() + 8 + kBlock - 1) / kBlock * kBlock - 8);
  put_number(padded, __builtin_bswap64(uint64_t{data.size()} * 8), 8);
  auto hash = root_fractions<8>(false);
  for (size_t at = 0; at < padded.size(); at += kBlock) digest_block(&padded[at], hash);
  std::string text;
  for (const uint32_t word : hash) text += fmt::format("{:08x}", word);
  return text;
}

}  // namespace pmp
