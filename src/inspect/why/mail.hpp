// Text that went through a terminal, a clipboard and mail.
#pragma once

#include <string>
#include <string_view>

namespace cgleash::inspect {

// Undoes quoting, colour and typography, but not wrapping. Every line of the result is trimmed and ends in
// LF.
std::string unquote_mail(std::string_view pasted);

// Trimmed, with one space for each run of blanks and line ends.
std::string fold_blanks(std::string_view text);

}  // namespace cgleash::inspect
