// The supervisor's last findings, in shared memory. The front reports with them if the supervisor is killed.
#pragma once

#include <atomic>

#include "launcher/judge/decide.hpp"

namespace cgleash {

class Handover {
 public:
  void save(State& state) {
    std::string bytes;
    const auto put = [&](const char* from, std::size_t size) { bytes.append(from, size); };
    copy(put, state.evidence, state.kills);
    if (bytes.size() > room) return;
    // There are two copies, so that one is whole at whatever moment we die.
    bytes.copy(copies_.at((saved_ + 1) % 2).data(), room);
    sizes_.at((saved_ + 1) % 2) = bytes.size();
    ++saved_;
  }

  // Both stay as they are if nothing has been saved.
  void load(Evidence& evidence, Kills& kills) const {
    std::string bytes;
    for (std::size_t version = 0; version != saved_;) {
      version = saved_;
      bytes.assign(copies_.at(version % 2).data(), sizes_.at(version % 2));
    }
    std::size_t next = 0;
    const auto get = [&](char* to, std::size_t size) { next += bytes.copy(to, size, next); };
    if (!bytes.empty()) copy(get, evidence, kills);
  }

 private:
  static constexpr std::size_t room = std::size_t{1} << 19;  // Only the part that is used takes memory.

  // `move` takes bytes in one direction or the other.
  static void copy(const auto& move, auto&... values) { (copy_one(move, values), ...); }

  template <typename Value>
  static void copy_one(const auto& move, Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      move(reinterpret_cast<char*>(&value), sizeof value);
    } else if constexpr (requires { value.has_value(); }) {
      bool is_there = value.has_value();
      copy(move, is_there);
      if (is_there) copy(move, value ? *value : value.emplace());
    } else if constexpr (requires { value.resize(0); }) {
      std::size_t size = value.size();
      copy(move, size);
      value.resize(size);
      for (auto& item : value) copy(move, item);
    } else {
      for_each_field(value, [&](auto /*name*/, auto& member) { copy(move, member); });
    }
  }

  std::atomic<std::size_t> saved_{0};
  std::array<std::size_t, 2> sizes_{};
  std::array<std::array<char, room>, 2> copies_;
};

}  // namespace cgleash
