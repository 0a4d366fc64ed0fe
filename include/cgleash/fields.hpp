// The names of a record's members in a report. Every format, the schema and the reader follow from them.
#pragma once

#include <string_view>
#include <tuple>

namespace cgleash {

// For the inside of a record. The names stand in the order of its members, and the compiler counts them.
#define CGLEASH_FIELDS(...)                                          \
  static constexpr std::string_view field_names = #__VA_ARGS__ ", "; \
  static auto fields_of(auto& record) {                              \
    auto& [__VA_ARGS__] = record;                                    \
    return std::tie(__VA_ARGS__);                                    \
  }

template <typename Record>
concept HasFields = requires {
  Record::field_names;
};

// `visit` gets each name and its member.
template <HasFields Record>
void for_each_field(Record& record, const auto& visit) {
  std::string_view names = Record::field_names;
  const auto next = [&](auto& member) {
    const std::string_view name = names.substr(0, names.find(','));
    names = names.substr(name.size() + 2);
    visit(name, member);
  };
  std::apply([&](auto&... members) { (next(members), ...); }, Record::fields_of(record));
}

}  // namespace cgleash
