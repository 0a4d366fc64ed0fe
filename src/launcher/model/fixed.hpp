// A string and a list that hold no pointers, so that two processes can share them.
// Room that is not used is never touched, and so takes no memory.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

namespace cgleash {

// Text that does not fit is cut off.
template <std::size_t capacity>
class FixedText {
 public:
  FixedText() = default;
  explicit FixedText(std::string_view text) { *this = text; }
  FixedText& operator=(std::string_view text) {
    size_ = text.copy(characters_.data(), capacity);
    return *this;
  }

  [[nodiscard]] std::string str() const { return {characters_.data(), size_}; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

 private:
  std::size_t size_ = 0;
  std::array<char, capacity> characters_;
};

template <typename Item, std::size_t capacity>
class FixedList {
 public:
  FixedList() {}  // NOLINT(modernize-use-equals-default): the items stay unconstructed.

  // When the list is full, the new item replaces the last.
  void add(const Item& item) {
    if (full()) --size_;
    std::construct_at(end(), item);
    ++size_;
  }
  void clear() { size_ = 0; }

  [[nodiscard]] bool full() const { return size_ == capacity; }
  [[nodiscard]] std::size_t size() const { return size_; }
  Item* begin() { return items_.data(); }
  Item* end() { return begin() + size_; }
  [[nodiscard]] const Item* begin() const { return items_.data(); }
  [[nodiscard]] const Item* end() const { return begin() + size_; }

 private:
  std::size_t size_ = 0;
  union {
    std::array<Item, capacity> items_;
  };
};

}  // namespace cgleash
