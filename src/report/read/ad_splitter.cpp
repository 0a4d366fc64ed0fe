#include "report/read/ad_splitter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "cgleash/text.hpp"
#include "report/text/layout.hpp"
#include "report/text/letters.hpp"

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

std::string as_expression(const JsonValue& value) {
  if (value.kind == JsonValue::Kind::number) return fmt::format("{}", value.number);
  if (value.kind == JsonValue::Kind::boolean) return value.number != 0 ? "true" : "false";
  if (value.kind != JsonValue::Kind::string) return "undefined";
  constexpr std::string_view opening = "/Expr(";
  constexpr std::string_view closing = ")/";
  const std::string_view text = value.text;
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

void AdSplitter::add_json(std::string_view path, const JsonValue& value) {
  if (path.empty() || value.kind == JsonValue::Kind::object) return;
  path.remove_prefix(1);
  // The one member of a nested ad that is of use.
  constexpr std::string_view counted = "JobOutOfResources";
  const auto dot = path.find('.');
  if (dot != std::string_view::npos && same_letters(path.substr(dot + 1), counted)) {
    add(path.substr(0, dot), fmt::format("[ {} = {} ]", counted, as_expression(value)));
  } else if (is_wanted_attribute(path)) {
    add(path, as_expression(value));
  }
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
