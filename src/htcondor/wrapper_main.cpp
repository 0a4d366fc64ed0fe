#include <exception>

#include "cgleash/files.hpp"
#include "cgleash/report.hpp"
#include "htcondor/wrapper.hpp"

int main(int argc, char** argv) {
  try {
    cgleash::htcondor::wrap({argv, argv + argc});
  } catch (const std::exception& error) {
    cgleash::say(error.what());
    return cgleash::status_failure;
  }
}
