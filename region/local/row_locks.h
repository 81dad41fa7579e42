/* Locks on the rows of a table, by hash. Every write holds those of its rows, so one that reads
 * first is atomic, and its disk reads hold up few others. Readers take none. */
#pragma once

#include "engine/base/slice.h"

#include <pthread.h>
#include <stdatomic.h>

enum { ROW_STRIPES = 256, STRIPE_WORDS = ROW_STRIPES / 64 };

struct row_set {
    uint64_t words[STRIPE_WORDS];
};

struct row_locks {
    _Atomic uint64_t held[STRIPE_WORDS];
    atomic_uint waiters;
    pthread_mutex_t lock;
    pthread_cond_t released;
};

#define ROW_LOCKS_INITIALIZER                                                                      \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .released = PTHREAD_COND_INITIALIZER                    \
    }

static inline size_t row_stripe(slice row)
{
    return slice_hash(row, 0) % ROW_STRIPES;
}

static inline void row_set_add(struct row_set *set, slice row)
{
    size_t stripe = row_stripe(row);
    set->words[stripe / 64] |= (uint64_t)1 << stripe % 64;
}

static inline struct row_set row_set_of(slice row)
{
    struct row_set set = {0};
    row_set_add(&set, row);
    return set;
}

struct row_set row_set_all(void);
/* A thread holds one set of a table at a time. */
void row_locks_take(struct row_locks *locks, const struct row_set *set);
void row_locks_release(struct row_locks *locks, const struct row_set *set);
