// cgleash-fit: chooses a job's request, waits until that fits into a budget, and runs it under the launcher.
#include "fit/job.hpp"
#include "report/text/console.hpp"

int main(int argc, char** argv) {
  using namespace cgleash;
  std::vector<Key> keys{{"budget", 0, "SIZE", "Memory for all runs together (default: what is spare)"},
                        {"retries", 0, "N", "Run a job again, up to N times, if memory ended it"},
                        {"overbook", 0, "", "Pack jobs by what they use; the youngest may have to run again"},
                        {"default", 0, "SIZE", "The request until runs of the label have been measured"}};
  keys.insert(keys.end(), known_keys().begin(), known_keys().end());
  report::keep_quiet();
  const auto start = [](const Settings& settings, const auto& command) { fit::Job(settings, command).run(); };
  const char* purpose = "Run a job once its memory fits, with a request that is learnt from earlier runs.";
  const char* example = "--budget 4G --retries 3 -- ./align sample.fq";
  return run_program({"cgleash-fit", purpose, example, keys, start}, argc, argv);
}
