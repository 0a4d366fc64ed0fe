#include "htcondor/node/files.hpp"

#include "htcondor/records.hpp"
#include "htcondor/site.hpp"
#include "launcher/output/files.hpp"
#include "site/node_records.hpp"

namespace cgleash::htcondor {
namespace {

// Jobs can write the folder too, so no link is followed. The record has no secret, and its job's user must be
// able to read it.
void write_record(const std::string& path, const std::string& text) try {
  constexpr mode_t readable = 0644;
  const Place place = find_place(path, MissingFolders::refuse);
  const int folder = place.folder.get();
  const std::string temporary =
      fmt::format(".cgleash-{}-{:x}.tmp", getpid(), std::llround(now().count() * 1e9));
  Fd file = open_at(folder, temporary, O_WRONLY | O_CREAT | O_EXCL, readable);
  if (file && fchmod(file.get(), readable) == 0 && write_all(file.get(), text) &&
      close(file.release()) == 0 && renameat(folder, temporary.c_str(), folder, place.name.c_str()) == 0) {
    return;
  }
  const int error = errno;
  unlinkat(folder, temporary.c_str(), 0);
  fail_by(error);
} catch (const Failure& failure) {
  say(fmt::format("cannot write the record {}: {}. Let HTCondor's user write that folder.", in_quotes(path),
                  failure.what()));
}

}  // namespace

void keep_record(const NodeMessage& last, const Report& record) {
  const Site site = read_site();
  const std::string text = render(record, Format::json);
  const auto history = path_setting(site.launcher, "history");
  if (site.report_dir && last.report) {
    write_record(node_record_of(*site.report_dir + "/" + *last.report), text);
  }
  if (history && history->starts_with('/') && last.history) {
    write_record(node_record_of(*history + "/" + *last.history), text);
  }
  // A lost run may have ended, and logged that, while the node was not running.
  if (site.syslog && record.memory.oom_killed) send_to_syslog(syslog_line(last.owner, record));
}

std::vector<Remembered> Memory::recall() const {
  std::vector<Remembered> jobs;
  for (const std::string& slot : list_directory(AT_FDCWD, folder_)) {
    const std::string text = read_file(AT_FDCWD, folder_ + "/" + slot, 2 * largest_node_message).value_or("");
    std::string_view rest = text;
    const auto numbers = split(take_line(rest));
    const auto number = [&numbers](std::size_t i) {
      return i < numbers.size() ? to_integer(numbers[i]).value_or(0) : 0;
    };
    jobs.push_back({{slot, static_cast<int>(number(0)), number(1), static_cast<int>(number(2))},
                    to_seconds(number(3), 0),
                    decode_node_message(rest)});
  }
  return jobs;
}

void Memory::remember(const Remembered& job) const {
  const auto& [slot, pid, start_tick, starter] = job.wrapper;
  mkdir(folder_.c_str(), S_IRWXU);
  const Fd file = open_at(AT_FDCWD, folder_ + "/" + slot, O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
  write_all(file.get(), fmt::format("{} {} {} {:.0f}\n{}", pid, start_tick, starter, job.started.count(),
                                    encode(job.message)));
}

void Memory::forget(const std::string& slot) const {
  unlink((folder_ + "/" + slot).c_str());
  rmdir(folder_.c_str());  // It stays while it has another job's file.
}

}  // namespace cgleash::htcondor
