#include "tests/support/random.h"

#include "engine/base/buffer.h"

#include <stdlib.h>

static uint64_t seeds_used;

void test_seed_advance(void)
{
    seeds_used++;
}

uint64_t test_seed(void)
{
    const char *text = getenv("SEED");
    return seeds_used + (text && *text ? strtoull(text, NULL, 10) : 1);
}

/* SplitMix64. */
uint64_t random_next(struct random *random)
{
    uint64_t mixed = random->state += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBU;
    return mixed ^ mixed >> 31;
}

void random_fill(struct random *random, void *to, size_t size)
{
    uint8_t *bytes = to;
    for (; size >= 8; size -= 8, bytes += 8)
        store_fixed(bytes, random_next(random), 8);
    if (size)
        store_fixed(bytes, random_next(random), size);
}
