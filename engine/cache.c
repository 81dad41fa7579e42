#include "engine/cache.h"

#include "engine/base/map.h"

#include <pthread.h>
#include <stdlib.h>

enum { SHARDS = 8, BYTES_PER_BUCKET = 4096, MALLOC_OVERHEAD = 16 };

struct shard {
    pthread_mutex_t lock;
    struct block **buckets;
    struct block *ring; /* The hand is at its head. */
    size_t bytes;
};

struct cache {
    size_t shard_capacity;
    size_t bucket_mask;
    struct shard shards[SHARDS];
    struct block *buckets[];
};

struct block *block_new(uint64_t file_number, uint64_t offset, size_t size)
{
    struct block *block = malloc(sizeof *block + size);
    if (block)
        *block =
            (struct block){.file_number = file_number, .offset = offset, .refs = 1, .size = size};
    return block;
}

void block_unref(struct block *block)
{
    if (block && refs_drop(&block->refs))
        free(block);
}

static size_t charge(const struct block *block)
{
    return sizeof *block + block->size + MALLOC_OVERHEAD;
}

struct cache *cache_new(size_t capacity_bytes)
{
    size_t buckets = 16;
    while (buckets * BYTES_PER_BUCKET * SHARDS < capacity_bytes)
        buckets *= 2;
    struct cache *cache = calloc(1, sizeof *cache + SHARDS * buckets * sizeof(struct block *));
    if (!cache)
        return NULL;
    cache->shard_capacity = capacity_bytes / SHARDS;
    cache->bucket_mask = buckets - 1;
    for (size_t i = 0; i < SHARDS; i++)
        cache->shards[i] = (struct shard){.lock = PTHREAD_MUTEX_INITIALIZER,
                                          .buckets = cache->buckets + i * buckets};
    return cache;
}

void cache_free(struct cache *cache)
{
    for (size_t i = 0; cache && i < SHARDS; i++) {
        struct block *block;
        struct block *next;
        DL_FOREACH_SAFE (cache->shards[i].ring, block, next)
            block_unref(block);
    }
    free(cache);
}

static uint64_t place_hash(uint64_t file_number, uint64_t offset)
{
    return slice_hash(slice_at(&offset, sizeof offset), file_number);
}

static struct shard *lock_shard(struct cache *cache, uint64_t file_number, uint64_t offset)
{
    struct shard *shard = &cache->shards[(place_hash(file_number, offset) >> 32) % SHARDS];
    pthread_mutex_lock(&shard->lock);
    return shard;
}

/* The link that holds the block, or the empty one at the end of its bucket. */
static struct block **find_link(const struct cache *cache, struct shard *shard,
                                uint64_t file_number, uint64_t offset)
{
    struct block **link = &shard->buckets[place_hash(file_number, offset) & cache->bucket_mask];
    while (*link && ((*link)->offset != offset || (*link)->file_number != file_number))
        link = &(*link)->next_in_bucket;
    return link;
}

static void evict(const struct cache *cache, struct shard *shard, struct block *block)
{
    *find_link(cache, shard, block->file_number, block->offset) = block->next_in_bucket;
    DL_DELETE(shard->ring, block);
    shard->bytes -= charge(block);
    block_unref(block);
}

struct block *cache_find(struct cache *cache, uint64_t file_number, uint64_t offset)
{
    struct shard *shard = lock_shard(cache, file_number, offset);
    struct block *block = *find_link(cache, shard, file_number, offset);
    if (block) {
        block->lives = (uint8_t)(block->full_lives + 1);
        refs_take(&block->refs);
    }
    pthread_mutex_unlock(&shard->lock);
    return block;
}

void cache_add(struct cache *cache, struct block *block, uint8_t lives)
{
    struct shard *shard = lock_shard(cache, block->file_number, block->offset);
    while (shard->ring && shard->bytes + charge(block) > cache->shard_capacity) {
        struct block *hand = shard->ring;
        if (--hand->lives) {
            DL_DELETE(shard->ring, hand);
            DL_APPEND(shard->ring, hand);
        } else {
            evict(cache, shard, hand);
        }
    }
    struct block **link = find_link(cache, shard, block->file_number, block->offset);
    if (!*link) {
        *link = block;
        block->lives = block->full_lives = lives;
        refs_take(&block->refs);
        DL_APPEND(shard->ring, block);
        shard->bytes += charge(block);
    }
    pthread_mutex_unlock(&shard->lock);
}

void cache_drop(struct cache *cache, const struct block *block)
{
    struct shard *shard = lock_shard(cache, block->file_number, block->offset);
    struct block *cached = *find_link(cache, shard, block->file_number, block->offset);
    if (cached)
        evict(cache, shard, cached);
    pthread_mutex_unlock(&shard->lock);
}

size_t cache_bytes(struct cache *cache)
{
    size_t bytes = 0;
    for (struct shard *shard = cache->shards; shard < cache->shards + SHARDS; shard++) {
        pthread_mutex_lock(&shard->lock);
        bytes += shard->bytes;
        pthread_mutex_unlock(&shard->lock);
    }
    return bytes;
}
