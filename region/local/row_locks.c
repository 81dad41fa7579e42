#include "region/local/row_locks.h"

#include "engine/base/stall.h"

struct row_set row_set_all(void)
{
    struct row_set set;
    memset(&set, 0xFF, sizeof set);
    return set;
}

/* Takes the wanted bits from the lowest up, as far as they are free. Gives those that are left.
 * Taking them in order rules out deadlock, and keeping them lets a large set make progress. */
static uint64_t take_some(_Atomic uint64_t *word, uint64_t wanted)
{
    uint64_t held = *word;
    for (;;) {
        uint64_t busy = held & wanted;
        uint64_t taken = busy ? wanted & ((busy & -busy) - 1) : wanted;
        if (!taken || atomic_compare_exchange_weak(word, &held, held | taken))
            return wanted & ~taken;
    }
}

void row_locks_take(struct row_locks *locks, const struct row_set *set)
{
    for (size_t i = 0; i < STRIPE_WORDS; i++) {
        uint64_t wanted = set->words[i] ? take_some(&locks->held[i], set->words[i]) : 0;
        if (!wanted)
            continue;
        stall_announce();
        pthread_mutex_lock(&locks->lock);
        locks->waiters++;
        while ((wanted = take_some(&locks->held[i], wanted)))
            pthread_cond_wait(&locks->released, &locks->lock);
        locks->waiters--;
        pthread_mutex_unlock(&locks->lock);
    }
}

void row_locks_release(struct row_locks *locks, const struct row_set *set)
{
    for (size_t i = 0; i < STRIPE_WORDS; i++)
        if (set->words[i])
            locks->held[i] &= ~set->words[i];
    if (!locks->waiters)
        return;
    pthread_mutex_lock(&locks->lock);
    pthread_cond_broadcast(&locks->released);
    pthread_mutex_unlock(&locks->lock);
}
