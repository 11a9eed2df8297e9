// `pdec run`.
#pragma once

#include "arguments.h"

#include <pdec.h>

ExitStatus run_problem(const Arguments *arguments, pdec_messages *messages);
