#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "run/kinds.h"

namespace pmp {

/// Something that a stop did to the target, and that the program could notice.
struct Harm {
  enum class Effect : uint8_t {
    eintr,           ///< The call failed with EINTR.
    short_count,     ///< It returned after a part of its work.
    eintr_at_ends,   ///< It may have failed or returned early when a stub attached or detached.
    lost_privilege,  ///< A setuid or setgid program started without its privilege.
    killed,          ///< The process was killed, as by its seccomp filter.
  };

  std::string thread;  ///< Its name.
  std::string call;    ///< Empty if that is not known.
  Effect effect = Effect::eintr;
  uint64_t count = 1;

  bool is_same_kind(const Harm& other) const {
    return thread == other.thread && call == other.call && effect == other.effect;
  }

  /// One line: "COUNT|EFFECT|CALL|THREAD".
  std::string encode() const;
  static std::optional<Harm> decode(std::string_view line);
};

constexpr auto names_of(Harm::Effect /*any*/) {
  return std::to_array<std::string_view>({"EINTR", "short count", "possible EINTR", "lost privilege", "killed"});
}

}  // namespace pmp
