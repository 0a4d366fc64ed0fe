#include <exception>

#include "report/commands.hpp"
#include "report/options.hpp"
#include "report/text/console.hpp"

int main(int argc, char** argv) {
  using namespace cgleash::report;
  constexpr int bad_input = 1;
  constexpr int bad_usage = 2;

  int on_failure = bad_usage;
  try {
    const Options options = parse_options(argc, argv);
    on_failure = bad_input;
    return run(options) ? 0 : bad_input;
  } catch (const std::exception& error) {
    complain(error.what());
    return on_failure;
  }
}
