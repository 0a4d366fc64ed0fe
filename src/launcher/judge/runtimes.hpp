// Runtimes that collect garbage. What they hold depends on their limit, so their need alone is no safe
// request.
#pragma once

#include "launcher/model/evidence.hpp"

namespace cgleash {

// The texts of a process's files in /proc.
struct ProcessTexts {
  std::string maps;
  std::string environment;  // In these two, each entry ends with a NUL.
  std::string arguments;
};
Runtime identify_runtime(std::string_view name, const ProcessTexts& texts);

// For a runtime that has a `heap_share`: how large its heap can get, and the setting that gives it another.
Bytes heap_of(Runtime runtime);
std::string heap_option(Runtime runtime, Bytes heap);

// Whether a somewhat larger limit would leave the heap as it is.
bool heap_has_stopped_growing(Runtime runtime);

// The least request under which a runtime that held this much still has room for it.
Bytes request_for_runtime(Runtime runtime, Bytes size);

// "Java, whose heap is 25% of the limit", for one that must have room for this much.
std::string describe(Runtime runtime, Bytes size);

// Adds to the clues, and warns of a heap that may outgrow a polled limit.
void note_runtime(const Process& process, Evidence& evidence);

}  // namespace cgleash
