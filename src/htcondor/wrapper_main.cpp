#include <exception>

#include "htcondor/wrapper.hpp"
#include "model/verdict.hpp"
#include "sys/files.hpp"

int main(int argc, char** argv) {
  try {
    cgleash::htcondor::wrap({argv, argv + argc});
  } catch (const std::exception& error) {
    cgleash::say(error.what());
    return cgleash::status_failure;
  }
}
