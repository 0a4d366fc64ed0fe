#include "launcher/enclosure/borrowers.hpp"

#include <sys/xattr.h>

#include "launcher/enclosure/parent.hpp"

namespace cgleash {
namespace {

// It reads as in "warned 1073741824": the state, and the job's own limit.
constexpr const char* attribute = "user.cgleash.loan";
constexpr std::array<std::string_view, 4> state_names{"none", "borrowing", "warned", "ending"};

std::optional<Borrower> read_borrower(const Hierarchy& hierarchy, const std::string& name) {
  std::array<char, 64> text{};
  const auto size = getxattr(hierarchy.path_of(name).c_str(), attribute, text.data(), text.size());
  const auto words = split({text.data(), size > 0 ? static_cast<std::size_t>(size) : 0});
  if (words.size() < 2) return std::nullopt;
  const auto state = value_named<LoanState>(words[0], state_names);
  const auto limit = parse_limit_file(words[1]);
  const auto cgroup = state > LoanState::none && limit >= Bytes{} ? open_cgroup(hierarchy, name) : nullptr;
  const auto sample = cgroup ? cgroup->sample() : std::nullopt;
  if (!state || !limit || !sample) return std::nullopt;
  return Borrower{name, *state, *limit, sample->need};
}

}  // namespace

void mark_borrower(Cgroup& job, Bytes limit, LoanState state) {
  const std::string text = fmt::format("{} {}", state_names.at(static_cast<std::size_t>(state)), limit.count);
  fsetxattr(job.dir(), attribute, text.data(), text.size(), 0);
}

std::vector<Borrower> find_borrowers(const Hierarchy& hierarchy, const std::string& own) {
  std::vector<Borrower> found;
  for (std::vector<std::string> left{hierarchy.top}; !left.empty();) {
    const std::string parent = std::move(left.back());
    left.pop_back();
    for (const auto& leaf : list_directory(AT_FDCWD, hierarchy.path_of(parent), Entries::directories)) {
      std::string name = child_of(parent, leaf);
      // A borrower inside a borrower is part of that one's need.
      auto borrower =
          is_a_runs(leaf) && !is_within(own, name) ? read_borrower(hierarchy, name) : std::nullopt;
      if (borrower) {
        found.push_back(std::move(*borrower));
      } else if (name != own) {
        left.push_back(std::move(name));
      }
    }
  }
  return found;
}

}  // namespace cgleash
