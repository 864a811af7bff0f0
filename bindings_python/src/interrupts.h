// Lets Ctrl-C, any other signal whose handler raises, or an event stop a running call. The
// exception stays set on the calling thread, and takes the place of the call's error.
#pragma once

#include "options.h"

namespace rt::python {

/// Calls with these options run Python's signal handlers as they go.
void watchSignals(rt_options *options);

/// As `toOptions`, but `cancel`, which it removes, may be an event. That must outlive the options.
OptionsPtr toCallOptions(const nb::dict &keywords);

} // namespace rt::python
