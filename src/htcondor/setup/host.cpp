#include "htcondor/setup/host.hpp"

#include <filesystem>

#include "launcher/system/hierarchy.hpp"
#include "shipped.hpp"

namespace cgleash::htcondor {
namespace {

std::string plain_path(const std::string& path) {
  return (std::filesystem::path(path) / "").lexically_normal().parent_path();
}

bool is_in(const Source& source, const std::string& folder) {
  return plain_path(parent_of(source.path)) == folder;
}

// HTCondor reads its first file, then each folder's files by name, and then the local files. A folder that
// one of those names is read after them.
std::ptrdiff_t place_for(const Host& host, const std::vector<Source>& sources, const std::string& path) {
  const Knob folders = host.now["LOCAL_CONFIG_DIR"];
  const auto is_read_before = [&](const Source& source) {
    if (is_in(source, host.condor_folder)) return leaf_of(source.path) < leaf_of(path);
    const auto holds_it = [&source](std::string_view folder) {
      return is_in(source, plain_path(std::string(folder)));
    };
    return folders.place.starts_with(source.path + ",") ||
           std::ranges::any_of(split(folders.value, ", "), holds_it);
  };
  return std::max<std::ptrdiff_t>(
      sources.rend() - std::find_if(sources.rbegin(), sources.rend(), is_read_before), 1);
}

}  // namespace

std::string Host::in_condor_folder(std::string_view name) const { return child_of(condor_folder, name); }
std::string Host::in_site_folder(std::string_view name) const { return child_of(site_folder, name); }

CondorConfig condor_config_after(const Host& host, const std::vector<Change>& changes) {
  std::vector<Source> sources = host.sources;
  for (const auto& [path, text, purpose] : changes) {
    if (parent_of(path) != host.condor_folder) continue;
    std::erase_if(sources, [&host, name = leaf_of(path)](const Source& source) {
      return is_in(source, host.condor_folder) && leaf_of(source.path) == name;
    });
    if (text) sources.insert(sources.begin() + place_for(host, sources, path), {path, text});
  }
  return imagine_condor_config(sources);
}

Site site_after(const Host& host, const std::vector<Change>& changes) {
  Replacements replaced;
  for (const auto& [path, text, purpose] : changes) {
    if (path.starts_with(host.site_folder + "/")) replaced[path] = text.value_or("");
  }
  return make_site(read_site_config(check_site_line, host.site_folder, replaced));
}

Host look_at_host() {
  Host host{.programs = plain_path(fmt::format("{}/{}", own_folder(), shipped::libexec_from_bin)),
            .sources = condor_config_sources(),
            .now = read_condor_config()};
  const Knob folders = host.now["LOCAL_CONFIG_DIR"];
  if (const auto all = split(folders.value, ", "); !all.empty()) {
    host.condor_folder = plain_path(std::string(all.back()));
  }
  const std::string config =
      exists(AT_FDCWD, host.condor_folder) ? host.condor_folder : host.sources.front().path;
  host.is_unprivileged = geteuid() != 0 && access(config.c_str(), W_OK) == 0;
  host.site_folder = host.is_unprivileged ? folder_in_prefix(host.programs) : site_folder(host.programs);
  host.is_node = lists(host.now["DAEMON_LIST"], "startd");
  host.is_access_point = lists(host.now["DAEMON_LIST"], "schedd");

  const std::string policy = host.in_condor_folder(policy_file);
  const std::string room = host.in_condor_folder(room_file);
  host.keeps_own_policy =
      !is_unedited(policy) &&
      read_file(AT_FDCWD, policy).value_or("").find("CgleashExitHold") != std::string::npos;
  host.keeps_own_room = exists(AT_FDCWD, room) && !is_unedited(room);
  std::vector<Change> without_ours{{host.in_condor_folder(node_file)},
                                   {host.in_condor_folder(docker_file)},
                                   {host.in_site_folder(settings_file)},
                                   {host.in_site_folder(trial_file)}};
  if (!host.keeps_own_policy) without_ours.push_back({policy});
  if (!host.keeps_own_room) without_ours.push_back({room});
  host.own = condor_config_after(host, without_ours);
  host.site_now = site_after(host, {});
  host.own_site = site_after(host, without_ours);
  return host;
}

}  // namespace cgleash::htcondor
