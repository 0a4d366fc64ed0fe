// A decision that reads the clock and a file, which calls-only must refuse.
#include "launcher/system/machine.hpp"

bool is_late() { return cgleash::now() > cgleash::Seconds(1) && cgleash::read_record(0); }
