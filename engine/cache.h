/* Unpacked blocks, evicted by CLOCK. Any thread may call. */
#pragma once

#include "engine/base/refs.h"
#include "engine/base/slice.h"

struct block {
    struct block *next_in_bucket; /* These belong to the cache. */
    struct block *prev, *next;
    uint64_t file_number;
    uint64_t offset;
    uint8_t lives;
    uint8_t full_lives;

    refcount refs;
    size_t size;
    uint8_t data[];
};

/* The caller owns one reference to a block that it is given. */
struct block *block_new(uint64_t file_number, uint64_t offset, size_t size);
void block_unref(struct block *block); /* Takes NULL. */

static inline slice block_bytes(const struct block *block)
{
    return slice_at(block->data, block->size);
}

struct cache *cache_new(size_t capacity_bytes);
void cache_free(struct cache *cache); /* Takes NULL. */
struct block *cache_find(struct cache *cache, uint64_t file_number, uint64_t offset);
/* An unused block goes when the hand has passed it `lives` times. */
void cache_add(struct cache *cache, struct block *block, uint8_t lives);
/* For a block that will not be read again. */
void cache_drop(struct cache *cache, const struct block *block);
size_t cache_bytes(struct cache *cache);
