// The layout of a --history folder: a folder for each label, and in it a report for each run.
#pragma once

#include <vector>

#include "cgleash/units.hpp"

namespace cgleash {

constexpr std::string_view label_folder_prefix = "label=";
constexpr std::string_view unlabelled_folder = "unlabelled";

// FNV-1a, which unlike std::hash is the same in every build.
std::uint64_t checksum(std::string_view bytes);

// Safe on any file system, and in a shell. Two labels never share one.
std::string label_folder(const std::optional<std::string>& label);

// "FOLDER/FILE", which no other run takes, on any machine. In one folder, they sort by the time of this call.
std::string new_history_name(const std::optional<std::string>& label);

// The lengths of these files, and of all those in these folders. Links are followed, as workflow engines
// stage their inputs by links, and a file counts once. Throws a Failure if some of it cannot be measured.
Bytes input_size(const std::vector<std::string_view>& paths);

}  // namespace cgleash
