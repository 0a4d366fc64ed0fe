#include "launcher/enclosure/cgroup.hpp"

#include <sys/stat.h>

#include "launcher/sys/proc.hpp"

namespace cgleash {

int Cgroup::descriptor(const std::string& file) {
  Fd& fd = files_[file];
  if (!fd) fd = open_at(dir(), file, O_RDONLY);
  return fd.get();
}

std::optional<std::string> Cgroup::read(const std::string& file) {
  // A verdict may hang on this, so a passing failure gets a second try.
  for (int attempt = 0; attempt < 2; ++attempt) {
    const int fd = descriptor(file);
    if (fd < 0 && errno == ENOENT) break;
    if (auto text = fd < 0 ? std::nullopt : read_record(fd)) return text;
  }
  return std::nullopt;
}

bool Cgroup::write(const std::string& file, std::string_view value) {
  Fd fd = open_at(dir(), file, O_RDWR);
  if (!fd || !write_all(fd.get(), value)) return false;
  files_[file] = std::move(fd);
  return true;
}

std::optional<Bytes> parse_limit_file(std::string_view text) {
  if (trim(text) == "max") return unlimited;
  const auto number = to_integer(text);
  return number ? std::optional(std::min(Bytes{*number}, unlimited)) : std::nullopt;
}

std::optional<Bytes> Cgroup::read_size(const std::string& file) {
  return parse_limit_file(read(file).value_or(""));
}

// A folder has two links, and one more for each folder in it.
std::optional<int> count_folders(int dir, const std::string& path) {
  struct stat folder {};
  if (fstatat(dir, path.c_str(), &folder, 0) != 0) return std::nullopt;
  return static_cast<int>(folder.st_nlink) - 2;
}

std::optional<int> Cgroup::children() const { return count_folders(dir(), "."); }

std::vector<std::string> Cgroup::below() const {
  if (children() == 0) return {};
  std::vector<std::string> paths{"."};
  for (std::size_t i = 0; i < paths.size(); ++i) {
    for (const auto& child : list_directory(dir(), paths[i], Entries::directories)) {
      paths.push_back(paths[i] + "/" + child);
    }
  }
  return {paths.rbegin(), paths.rend() - 1};
}

std::vector<int> Cgroup::processes() const {
  std::string text = read_file(dir(), "cgroup.procs").value_or("");
  for (const auto& path : below()) text += read_file(dir(), path + "/cgroup.procs").value_or("");
  return parse_pids(text);
}

Seconds Cgroup::user_cpu() {
  if (const auto counted = cpu_time()) return counted->user;
  Ticks ticks;
  for (const int pid : processes()) ticks += read_stat(pid).value_or(ProcessStat{}).cpu;
  return ticks.time().user;
}

void Cgroup::kill_all(KillJob /*how*/) {
  kill_processes([this](const VisitProcess& /*stop*/) { return processes(); });
}

std::unique_ptr<Cgroup> open_cgroup(const Hierarchy& hierarchy, const std::string& name) {
  Fd dir = open_directory(AT_FDCWD, hierarchy.path_of(name));
  if (!dir && errno != ENOENT) dir = open_directory(AT_FDCWD, hierarchy.path_of(name));
  if (!dir) return nullptr;
  if (hierarchy.version == Enforcement::cgroup_v1) {
    return make_cgroup_v1(name, std::move(dir), hierarchy.read_only);
  }
  return make_cgroup_v2(name, std::move(dir), hierarchy);
}

}  // namespace cgleash
