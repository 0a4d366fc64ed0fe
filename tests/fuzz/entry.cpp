// libFuzzer's way into a target. Without libFuzzer, the program replays the inputs in the folder given.
#include <cstdint>
#include <vector>

#include "cgleash/files.hpp"
#include "target.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  cgleash::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}

#ifndef CGLEASH_LIBFUZZER
int main(int argc, char** argv) {
  using cgleash::fuzz::require;
  for (int i = 1; i < argc; ++i) {
    const std::string folder = argv[i];
    const auto names = cgleash::list_directory(AT_FDCWD, folder);
    require(!names.empty(), "the folder holds inputs");
    for (const auto& name : names) {
      const std::string path = fmt::format("{}/{}", folder, name);
      std::fprintf(stderr, "%s\n", path.c_str());
      const auto text = cgleash::read_file(AT_FDCWD, path);
      require(text.has_value(), "the input can be read");
      // A string's terminator would hide a read past the end from ASan.
      const std::string input = text.value_or("");
      const std::vector<std::uint8_t> bytes(input.begin(), input.end());
      LLVMFuzzerTestOneInput(bytes.data(), bytes.size());
    }
  }
  return argc > 1 ? 0 : 2;
}
#endif
