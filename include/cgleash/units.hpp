// Amounts of memory and of time.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>

namespace cgleash {

// Signed, so that a difference of two readings needs no care.
struct Bytes {
  std::int64_t count = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): the check misreads the comparison that this generates.
  friend constexpr auto operator<=>(Bytes, Bytes) = default;
  friend constexpr Bytes operator+(Bytes a, Bytes b) { return {a.count + b.count}; }
  friend constexpr Bytes operator-(Bytes a, Bytes b) { return {a.count - b.count}; }
  friend constexpr Bytes operator*(Bytes a, std::int64_t n) { return {a.count * n}; }
  friend constexpr Bytes operator/(Bytes a, std::int64_t n) { return {a.count / n}; }
  constexpr Bytes& operator+=(Bytes other) { return *this = *this + other; }
};

using Seconds = std::chrono::duration<double>;

constexpr Bytes kibibytes(std::int64_t n) { return {n * 1024}; }
constexpr Bytes mebibytes(std::int64_t n) { return kibibytes(n * 1024); }

// Stands for "max". It is far above any machine, and low enough that arithmetic on it cannot overflow.
constexpr Bytes unlimited{std::int64_t{1} << 56};

// The same for a time.
constexpr Seconds for_ever{1e12};

constexpr Seconds to_seconds(std::int64_t whole, std::int64_t nanoseconds) {
  return std::chrono::seconds(whole) + std::chrono::nanoseconds(nanoseconds);
}

constexpr Bytes not_negative(Bytes size) { return std::max(size, Bytes{}); }

constexpr std::optional<Bytes> if_limited(std::optional<Bytes> size) {
  return size.value_or(unlimited) < unlimited ? size : std::nullopt;
}

constexpr double ratio(Bytes part, Bytes whole) {
  return static_cast<double>(part.count) / static_cast<double>(whole.count);
}

// Half is a share of 0.5. Rounded down.
constexpr Bytes share_of(Bytes whole, double share) {
  return {static_cast<std::int64_t>(static_cast<double>(whole.count) * share)};
}

// Rounded up, as schedulers count.
constexpr std::int64_t whole_mebibytes(Bytes size) {
  return (size.count + mebibytes(1).count - 1) / mebibytes(1).count;
}

// Up to one of `steps` sizes in each doubling, which are at least `least_step` apart.
constexpr Bytes round_up_in_steps(Bytes size, std::int64_t steps, Bytes least_step) {
  const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(size.count)));
  const auto step = std::max(power / steps, least_step.count);
  return {(size.count + step - 1) / step * step};
}

// A size, or a percentage of something that is known later.
struct Amount {
  std::optional<double> percent;
  Bytes size;

  [[nodiscard]] Bytes of(Bytes whole) const {
    if (!percent) return size;
    const double part = static_cast<double>(whole.count) * *percent / 100;
    return {std::llround(std::min(part, static_cast<double>(unlimited.count)))};
  }
};

inline Bytes page_size() { return {getpagesize()}; }

// Rounded toward 0, as the kernel rounds a limit.
inline Bytes whole_pages(Bytes size) { return page_size() * (size.count / page_size().count); }

// The most that one page fault can bring in: a page for each 8-byte entry of a page table.
inline Bytes huge_page_size() { return page_size() * (page_size().count / 8); }

// "512 KiB", "1100 MiB", "64 GiB".
std::string human(Bytes size);

// "0.25 s", "3 min 20 s", "2 d 4 h".
std::string duration(Seconds time);
// "2026-03-02T08:00:05Z".
std::string utc_text(Seconds since_1970);

}  // namespace cgleash
