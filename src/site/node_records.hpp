// Where an HTCondor node keeps its record of a run whose wrapper was killed. The record is a report too.
#pragma once

#include <string>
#include <string_view>

namespace cgleash {

constexpr std::string_view node_record_ending = ".node";

inline std::string node_record_of(std::string report_path) { return report_path.append(node_record_ending); }

}  // namespace cgleash
