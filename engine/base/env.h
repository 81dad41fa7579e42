/* All that the engine takes from the outside world. Each part outlives the engine. */
#pragma once

#include "engine/base/clock.h"
#include "engine/base/executor.h"
#include "engine/base/io.h"

struct env {
    struct io *io;
    struct clock *clock;
    struct executor *executor;
    /* Hears of failures that no caller is waiting for, from any thread. May be NULL. */
    void (*report)(void *context, const char *message);
    void *report_context;
};

static inline void env_report(const struct env *env, const failure *err)
{
    if (env->report)
        env->report(env->report_context, err->message);
}
