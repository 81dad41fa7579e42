#include "tests/support/manual_clock.h"

#include "engine/base/slice.h"

static int64_t read_clock(struct clock *clock)
{
    return CONTAINER_OF(clock, struct manual_clock, clock)->now_ms;
}

void manual_clock_init(struct manual_clock *clock, int64_t now_ms)
{
    *clock = (struct manual_clock){{read_clock}, now_ms};
}
