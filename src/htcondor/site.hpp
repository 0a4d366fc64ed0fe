// The config keys that only the wrapper acts on.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "classad/ad.hpp"
#include "request/config.hpp"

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

  // Whether a job runs even if the set-up fails.
  [[nodiscard]] bool forgiving() const { return on_setup_failure == OnSetupFailure::run || trial; }
};

Site make_site(SiteConfig config);

// The words of the rule that exempts this job, if one does.
std::optional<std::string> exemption(const Site& site, const Ad& job);

}  // namespace cgleash::htcondor
