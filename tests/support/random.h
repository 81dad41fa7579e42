/* Random numbers that a seed repeats on every machine. */
#pragma once

#include "engine/base/slice.h"

/* Any state will do: (struct random){test_seed()}. */
struct random {
    uint64_t state;
};

/* SEED from the environment, or 1. */
uint64_t test_seed(void);
/* For a test of many runs: a failure then names the seed that starts with its own run. */
void test_seed_advance(void);

uint64_t random_next(struct random *random);
void random_fill(struct random *random, void *to, size_t size);

static inline size_t random_below(struct random *random, size_t limit)
{
    return random_next(random) % limit;
}

static inline bool random_one_in(struct random *random, size_t odds)
{
    return !random_below(random, odds);
}

#define random_pick(random, array) ((array)[random_below(random, COUNT_OF(array))])
