// Text that went through a terminal, a clipboard and mail.
#pragma once

#include <string>
#include <string_view>

namespace cgleash::report {

// Undoes quoting, colour and typography, but not wrapping. Every line of the result ends in LF.
std::string unquote_mail(std::string_view pasted);

}  // namespace cgleash::report
