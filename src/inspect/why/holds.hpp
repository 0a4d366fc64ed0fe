// The memory holds in what someone pasted.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "inspect/why/hold_messages.hpp"

namespace cgleash::inspect {

constexpr Bytes paste_size_limit = mebibytes(64);

// The strings are empty where the text does not tell.
struct MemoryHold {
  HoldMessage message;
  std::string job;
  std::string reason;
  bool past = false;         // Released, removed or retried since, so the ad may have changed.
  std::string present_hold;  // The reason of a later hold that is not about memory.
  std::optional<Megabytes> request;
  std::string request_expression;        // When the request is not a plain number.
  std::optional<Megabytes> provisioned;  // Never 0.
  std::optional<Megabytes> resident;
  std::optional<std::int64_t> request_cpus;
  std::optional<std::int64_t> provisioned_cpus;

  friend bool operator==(const MemoryHold&, const MemoryHold&) = default;
};

struct Holds {
  std::vector<MemoryHold> memory;
  std::vector<std::string> other_reasons;
};

// Throws a Failure only for text that cannot be read: broken JSON, or not text at all.
Holds find_holds(std::string_view pasted);

}  // namespace cgleash::inspect
