#include "cgleash/launch.hpp"

int main(int argc, char** argv) {
  const char* purpose = "Run a job under a memory limit, and report truthfully why it ended.";
  return cgleash::run_program({"cgleash", purpose, "-m 2G --report r.json -- ./analysis input.dat"}, argc,
                              argv);
}
