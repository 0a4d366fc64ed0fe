// Runtimes that collect garbage. What they hold depends on their limit, so their need alone is no safe
// request.
#pragma once

#include "model/evidence.hpp"

namespace cgleash {

// From the text of a process's maps, and its arguments and variables with a NUL after each.
Runtime identify_runtime(std::string_view name, std::string_view maps, std::string_view settings);

// The least request under which a runtime that held this much still has room for it.
Bytes request_for_runtime(Runtime runtime, Bytes size);

// "Java, whose heap is 25% of the limit".
std::string describe(Runtime runtime);

// Adds to the clues, and warns of a heap that may outgrow a polled limit.
void note_runtime(const Process& process, Evidence& evidence);

}  // namespace cgleash
