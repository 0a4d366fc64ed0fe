// What people paste into "cgleash-report why", up to the explanation that it prints.
#include "report/why/holds.hpp"

#include <algorithm>

#include "report/why/pasted.hpp"
#include "report/why/why.hpp"
#include "target.hpp"

namespace cgleash::fuzz {
namespace {

using report::Holds;

Holds holds_in(std::string_view pasted) { return report::find_holds(report::unquote_mail(pasted)); }

bool same(const std::optional<Holds>& a, const std::optional<Holds>& b) {
  return a && b ? a->memory == b->memory && a->other_reasons == b->other_reasons : !a && !b;
}

void require_sane(std::initializer_list<std::optional<report::Megabytes>> figures) {
  for (const auto figure : figures) {
    require(!figure || (*figure >= 0 && *figure <= report::most_megabytes), "a figure is in range");
  }
}

}  // namespace

void try_input(std::string_view input) {
  const auto holds = accepted(holds_in, input);
  // A BOM in front would hide that of another encoding.
  if (holds && !has_bom_or_cr(input)) {
    require(same(holds, accepted(holds_in, with_bom_and_crlf(input))), "CRLF changes nothing");
  }
  if (!holds) return;
  for (const auto& hold : holds->memory) {
    require_sane({hold.message.limit, hold.message.usage, hold.request, hold.provisioned, hold.resident});
    require(hold.message.limit != 0 && hold.provisioned != 0, "a slot has a size, or none is given");
    const auto advised = report::advised_request(hold);
    require(!advised || *advised > hold.request.value_or(0), "advice is above what the job had");
  }

  const auto text = accepted([&] { return report::explain(input, {}); });
  require(text || holds->memory.empty(), "every memory hold is explained");
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; };
  require(!text || std::none_of(text->begin(), text->end(), is_control), "it is safe on a terminal");
}

}  // namespace cgleash::fuzz
