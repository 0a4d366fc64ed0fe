// The config keys that only the wrapper acts on.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cgleash/launch.hpp"
#include "cgleash/units.hpp"
#include "htcondor/ad.hpp"
#include "site/config.hpp"

namespace cgleash::htcondor {

enum class Base { slot, request };
enum class OnSetupFailure { run, refuse };

struct Exemption {
  std::string attribute;
  std::optional<std::string> value;  // Without one, the attribute must be true.
};

struct Site {
  Settings launcher;  // The keys that the wrapper shares with cgleash(1).
  Base base = Base::slot;
  std::vector<std::string> exempt_users;
  std::vector<Exemption> exempt_attributes;
  std::optional<std::string> report_dir;
  bool syslog = false;
  OnSetupFailure on_setup_failure = OnSetupFailure::run;
  bool trial = false;  // It has enforce = off.
  std::optional<std::string> chain;
  std::string docker = "/usr/bin/docker";
  std::optional<Seconds> chirp_timeout;
  std::vector<std::string> faults;  // What could not be read. All the rest is filled in.
  bool may_spare_jobs = false;      // Some of that may have meant to, so jobs are only measured.

  // Whether a job runs even if the set-up fails.
  [[nodiscard]] bool forgiving() const { return on_setup_failure == OnSetupFailure::run || trial; }
};

// For a config that was read with check_site_line.
Site make_site(const Config& config);
void check_site_line(const Settings& settings);

// That of the running program.
std::string own_folder();

// PREFIX/etc/cgleash. A glidein has its config there, since it may not write the machine's.
std::string folder_in_prefix(const std::string& programs = own_folder());

// That one if it exists, and otherwise the machine's. `programs` is the wrapper's folder.
std::string site_folder(const std::string& programs = own_folder());

Site read_site(const std::string& folder = site_folder());

// The words of the rule that exempts this job, if one does.
std::optional<std::string> exemption(const Site& site, const Ad& job);

}  // namespace cgleash::htcondor
