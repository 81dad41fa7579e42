/* An adaptive radix trie in an arena. One thread inserts while any number read, with no lock.
 * A reader finds every key whose insertion ended before its call began. */
#pragma once

#include "engine/base/arena.h"

#include <stdatomic.h>

/* The last part of a leaf. Its owner's fields lie directly before it. */
struct trie_key {
    uint16_t size;
    uint8_t bytes[];
};

/* Zeroed is empty. */
typedef _Atomic(void *) trie_link;

static inline slice trie_key_slice(const struct trie_key *key)
{
    return slice_at(key->bytes, key->size);
}

static inline void *trie_owner(struct trie_key *key, size_t owner_size)
{
    return (char *)key - owner_size;
}

/* Finds the key, or adds it after `owner_size` zero bytes. NULL if memory ran out. */
struct trie_key *trie_insert(trie_link *root, struct arena *arena, slice key, size_t owner_size);

enum trie_seek { TRIE_FROM, TRIE_AFTER, TRIE_BEFORE };

/* These give NULL if there is no such key. */
struct trie_key *trie_find(const trie_link *root, slice key);
struct trie_key *trie_seek(const trie_link *root, slice key, enum trie_seek how);
struct trie_key *trie_last(const trie_link *root);
