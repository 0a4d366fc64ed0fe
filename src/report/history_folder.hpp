// The layout of a --history folder: a folder for each label, and in it a report for each run.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cgleash {

constexpr std::string_view label_folder_prefix = "label=";
constexpr std::string_view unlabelled_folder = "unlabelled";

// Safe on any file system, and in a shell. Two labels never share one.
std::string label_folder(const std::optional<std::string>& label);

// A path that no other run takes, on any machine. In one folder, the names sort by the time of this call.
std::string new_history_path(const std::string& history, const std::optional<std::string>& label);

}  // namespace cgleash
