// The figures in a cgroup's files.
#pragma once

#include <sys/stat.h>

#include "launcher/judge/snapshot.hpp"
#include "launcher/system/hierarchy.hpp"

namespace cgleash {

// Of a cgroup; cheaper than a list.
// A folder has two links, and one more for each folder in it.
inline std::optional<int> count_folders(int dir, const std::string& path) {
  struct stat folder {};
  if (fstatat(dir, path.c_str(), &folder, 0) != 0) return std::nullopt;
  return static_cast<int>(folder.st_nlink) - 2;
}

// A number of bytes, or "max".
inline std::optional<Bytes> parse_limit_file(std::string_view text) {
  if (trim(text) == "max") return unlimited;
  const auto number = to_integer(text);
  return number ? std::optional(std::min(Bytes{*number}, unlimited)) : std::nullopt;
}

// Pages that a job gave back with MADV_FREE still count as anonymous, but lie on the file lists, from where
// the kernel drops them with no swap. `cached` is the files' own pages. The lists lag behind that count when
// files are dropped, so the difference can exceed all that is anonymous.
inline Bytes lazily_freed(Bytes anonymous, Bytes on_file_lists, Bytes cached) {
  return std::clamp(on_file_lists - not_negative(cached), Bytes{}, anonymous);
}

// What the kernel cannot drop. The lists add locked file pages, but lag behind the plain counts. A lazily
// freed page is on no list while it is being dropped, so the anonymous count would then overstate.
inline Bytes held_by_job(Bytes anonymous, Bytes shared, Bytes on_other_lists, Bytes freed) {
  return std::max(freed > Bytes{} ? shared : anonymous + shared, on_other_lists);
}

// From the text of a memory.stat.
inline Sample parse_sample_v1(std::string_view stat) {
  const auto size = [stat](std::string_view key) { return counted_size(stat, key); };
  const auto pages = [stat](std::string_view key) { return counted_size(stat, key, page_size()); };
  const Bytes listed = size("total_active_anon") + size("total_inactive_anon") + size("total_unevictable");
  const Bytes on_file_lists = size("total_active_file") + size("total_inactive_file");
  const Bytes freed =
      lazily_freed(size("total_rss"), on_file_lists, size("total_cache") - size("total_shmem"));
  constexpr std::string_view refaults = "total_workingset_refault_file";
  return {.need = held_by_job(size("total_rss"), size("total_shmem"), listed, freed),
          .shared = size("total_shmem"),
          .cache = on_file_lists,
          .mapped = size("total_mapped_file"),
          .unwritten = size("total_dirty") + size("total_writeback"),
          .freed = freed,
          // Huge-page faults are not counted apart, so any fault may be one.
          .faulted = counted_size(stat, "total_pgfault", huge_page_size()),
          .evicted = pages("total_pgpgout"),
          .refaulted = keyed_text(stat, refaults) ? std::optional(pages(refaults)) : std::nullopt,
          .major_faults = counter(stat, "total_pgmajfault"),
          .fault_sizes_vary = true};
}

inline Sample parse_sample_v2(std::string_view stat, Bytes plain_fault = page_size()) {
  const auto size = [stat](std::string_view key) { return counted_size(stat, key); };
  const auto pages = [stat](std::string_view key) { return counted_size(stat, key, page_size()); };
  const Bytes on_file_lists = size("active_file") + size("inactive_file");
  const Bytes freed = lazily_freed(size("anon"), on_file_lists, size("file") - size("shmem"));
  // One read gives parts that agree with each other; memory.current less the cache is two reads, and jumps
  // when a file is deleted between them.
  const Bytes listed = size("active_anon") + size("inactive_anon") + size("unevictable");
  const Bytes user = held_by_job(size("anon"), size("shmem"), listed, freed);
  const Bytes kernel = keyed_text(stat, "kernel") ? not_negative(size("kernel") - size("slab_reclaimable"))
                                                  : size("kernel_stack") + size("pagetables") +
                                                        size("percpu") + size("slab_unreclaimable");
  const bool split_refaults = keyed_text(stat, "workingset_refault_file").has_value();
  return {.need = user + kernel + size("sock") + size("hugetlb"),
          .shared = size("shmem"),
          .buffers = kernel + size("sock"),
          .cache = on_file_lists + size("slab_reclaimable"),
          .mapped = size("file_mapped"),
          .unwritten = size("file_dirty") + size("file_writeback"),
          .freed = freed,
          .faulted = counted_size(stat, "pgfault", plain_fault) +
                     counted_size(stat, "thp_fault_alloc", huge_page_size()),
          .evicted = pages("pgsteal"),
          .refaulted = pages(split_refaults ? "workingset_refault_file" : "workingset_refault"),
          .major_faults = counter(stat, "pgmajfault"),
          .fault_sizes_vary = plain_fault > page_size()};
}

}  // namespace cgleash
