// Tells one job ad from the next in a stream of attributes.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>
#include <utility>

#include "cgleash/text.hpp"
#include "report/read/ads.hpp"
#include "report/text/layout.hpp"

namespace cgleash::report {
namespace {

constexpr std::string_view wanted_attributes =
    "clusterid procid globaljobid jobstatus lastjobstatus jobuniverse owner acctgroup accountinggroup "
    "jobbatchname dagnodename cmd args arguments iwd remotehost lastremotehost "
    "holdreason holdreasoncode holdreasonsubcode lastholdreason lastholdreasoncode lastholdreasonsubcode "
    "vacatereason vacatereasoncode vacatereasonsubcode removereason numholdsbyreason numvacatesbyreason "
    "exitcode exitbysignal exitsignal numjobstarts numshadowstarts transformbody_requestmemory "
    "requestmemory memoryprovisioned memoryusage residentsetsize residentsetsize_raw imagesize imagesize_raw "
    "requestdisk diskusage diskusage_raw diskprovisioned transferinputsizemb "
    "requestcpus cpusprovisioned remoteusercpu remotesyscpu remotewallclocktime lastremotewallclocktime "
    "qdate jobstartdate jobcurrentstartdate completiondate "
    "cgleashlabel cgleashfirstmb chirpcgleashverdict chirpcgleashsummary chirpcgleashneedmb "
    "chirpcgleashneedis chirpcgleashguardedrun "
    "chirpcgleashadvicemb chirpcgleashlimitmb chirpcgleashrun chirpcgleashretries chirpcgleashrerunreason";

std::string as_expression(const Json& value) {
  if (value.is_number()) return fmt::format("{}", value.get<double>());
  if (value.is_boolean()) return value.dump();
  // The one member of a nested ad that is of use.
  constexpr std::string_view counted = "JobOutOfResources";
  for (const auto& member : value.items()) {
    if (same_letters(member.key(), counted)) {
      return fmt::format("[ {} = {} ]", counted, as_expression(member.value()));
    }
  }
  if (!value.is_string()) return "undefined";
  constexpr std::string_view opening = "/Expr(";
  constexpr std::string_view closing = ")/";
  const std::string_view text = value.get_ref<const std::string&>();
  if (text.starts_with(opening) && text.ends_with(closing)) {
    return std::string(text.substr(opening.size(), text.size() - opening.size() - closing.size()));
  }
  return string_literal(text);
}

}  // namespace

bool is_wanted_attribute(std::string_view name) {
  static const auto names = split(wanted_attributes);
  static const std::unordered_set<std::string_view> wanted(names.begin(), names.end());
  return wanted.contains(lowercase(name));
}

void AdSplitter::add(std::string_view spelling, std::string_view expression) {
  if (!is_wanted_attribute(spelling)) return;
  std::string name = lowercase(spelling);
  if (block_.contains(name)) end_ad();
  block_.emplace(std::move(name), expression);
}

void AdSplitter::add_json(const Json& ad) {
  for (const auto& one : ad.items()) {
    if (is_wanted_attribute(one.key())) add(one.key(), as_expression(one.value()));
  }
  end_ad();
}

void AdSplitter::end_block() {
  if (std::any_of(block_.begin(), block_.end(), [&](const auto& one) { return ad_.contains(one.first); })) {
    hand_over();
  }
  ad_.merge(block_);
}

void AdSplitter::end_ad() {
  end_block();
  hand_over();
}

void AdSplitter::hand_over() {
  Ad ad;
  bool any = false;
  for (const auto& [name, expression] : std::exchange(ad_, {})) {
    ad.set(name, expression);
    any = any || !text_of(ad, name).empty();
  }
  if (any) visit_(ad);
}

std::string text_of(const Ad& ad, std::string_view name) {
  const auto text = ad.string(name);
  return fold_blanks(text ? *text : ad.expression(name).value_or(""));
}

}  // namespace cgleash::report
