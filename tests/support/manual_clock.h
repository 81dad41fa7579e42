/* A time of day that moves only when a test sets it. */
#pragma once

#include "engine/base/clock.h"

struct manual_clock {
    struct clock clock;
    _Atomic int64_t now_ms;
};

void manual_clock_init(struct manual_clock *clock, int64_t now_ms);
