// All that a job or a library of functions needs. Tests also include weir/testing.h.
#pragma once

#include "weir/job.h"
