// The list behind pdec_messages.
#pragma once

#include "include/pdec.h"
#include "support/diagnostics.h"

struct pdec_messages {
    Diagnostics diagnostics;
};
