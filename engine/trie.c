/* A node branches on the byte at `depth`, and borrows the bytes above that from one of its keys:
 *
 *     root -> [depth 2] -'r'-> [depth 3] -end-> "car"
 *                 |                 `---'t'---> "cart"
 *                 `-----'t'-> "cat"
 *
 * So putting a new node above another changes nothing in it. Every change becomes visible by one
 * release store: of a link, or of a node's count. A full node is replaced by a larger copy. */
#include "engine/trie.h"

enum { FANOUT = 256, NO_BYTE = -1, LEAF_TAG = 1 };

struct node {
    uint16_t capacity; /* 4, 16 or 48 with labels in order of arrival; FANOUT, indexed by byte. */
    _Atomic uint16_t count;
    uint32_t depth;
    const uint8_t *prefix;
    trie_link end; /* The key that has just `depth` bytes. */
    uint8_t labels[];
};

static void *follow(const trie_link *link)
{
    return atomic_load_explicit(link, memory_order_acquire);
}

static void publish(trie_link *link, void *target)
{
    atomic_store_explicit(link, target, memory_order_release);
}

static struct trie_key *as_leaf(void *target)
{
    return (uintptr_t)target & LEAF_TAG ? (void *)((char *)target - LEAF_TAG) : NULL;
}

static size_t label_bytes(size_t capacity)
{
    return capacity == FANOUT ? 0 : (capacity + 7) & ~(size_t)7;
}

static trie_link *children(struct node *node)
{
    return (void *)(node->labels + label_bytes(node->capacity));
}

static size_t child_count(struct node *node)
{
    return atomic_load_explicit(&node->count, memory_order_acquire);
}

/* The link that `key` takes out of the node. It may be empty, or NULL. */
static trie_link *link_for(struct node *node, slice key)
{
    if (key.size == node->depth)
        return &node->end;
    uint8_t byte = key.data[node->depth];
    if (node->capacity == FANOUT)
        return &children(node)[byte];
    for (size_t i = 0, count = child_count(node); i < count; i++)
        if (node->labels[i] == byte)
            return &children(node)[i];
    return NULL;
}

/* The child with the nearest label past `byte`, in the direction of `sign`. */
static void *neighbour(struct node *node, int byte, int sign)
{
    if (node->capacity == FANOUT) {
        for (int i = byte + sign; i >= 0 && i < FANOUT; i += sign) {
            void *child = follow(&children(node)[i]);
            if (child)
                return child;
        }
        return NULL;
    }
    unsigned nearest = UINT16_MAX;
    size_t found = 0;
    for (size_t i = 0, count = child_count(node); i < count; i++) {
        unsigned distance = (unsigned)((node->labels[i] - byte) * sign - 1);
        found = distance < nearest ? i : found;
        nearest = MIN(nearest, distance);
    }
    return nearest == UINT16_MAX ? NULL : follow(&children(node)[found]);
}

static struct node *node_new(struct arena *arena, size_t capacity, size_t depth,
                             const uint8_t *prefix)
{
    size_t size = sizeof(struct node) + label_bytes(capacity) + capacity * sizeof(trie_link);
    struct node *node = arena_alloc(arena, size);
    if (!node)
        return NULL;
    memset(node, 0, size);
    node->capacity = (uint16_t)capacity;
    node->depth = (uint32_t)depth;
    node->prefix = prefix;
    return node;
}

static void add_child(struct node *node, uint8_t byte, void *child)
{
    if (node->capacity == FANOUT) {
        publish(&children(node)[byte], child);
        return;
    }
    size_t count = child_count(node);
    node->labels[count] = byte;
    publish(&children(node)[count], child);
    atomic_store_explicit(&node->count, (uint16_t)(count + 1), memory_order_release);
}

static void attach(struct node *node, slice key, void *child)
{
    if (key.size == node->depth)
        publish(&node->end, child);
    else
        add_child(node, key.data[node->depth], child);
}

static struct node *enlarge(struct arena *arena, struct node *full)
{
    size_t capacity = full->capacity == 4 ? 16 : full->capacity == 16 ? 48 : FANOUT;
    struct node *node = node_new(arena, capacity, full->depth, full->prefix);
    if (!node)
        return NULL;
    publish(&node->end, follow(&full->end));
    for (size_t i = 0; i < full->capacity; i++)
        add_child(node, full->labels[i], follow(&children(full)[i]));
    return node;
}

/* The bytes that all keys under `target` start with. */
static slice shared_bytes(void *target)
{
    struct trie_key *leaf = as_leaf(target);
    struct node *node = target;
    return leaf ? trie_key_slice(leaf) : slice_at(node->prefix, node->depth);
}

static size_t first_difference(slice a, slice b, size_t from)
{
    size_t limit = MIN(a.size, b.size);
    while (from < limit && a.data[from] == b.data[from])
        from++;
    return MIN(from, limit);
}

/* Adds a leaf for `key` at `link`, which is empty or leads to keys that differ from it at `at`. */
static struct trie_key *add_leaf(trie_link *link, size_t at, struct arena *arena, slice key,
                                 size_t owner_size)
{
    uint8_t *owner = arena_alloc(arena, owner_size + sizeof(struct trie_key) + key.size);
    if (!owner)
        return NULL;
    memset(owner, 0, owner_size);
    struct trie_key *leaf = (void *)(owner + owner_size);
    leaf->size = (uint16_t)key.size;
    slice_copy(leaf->bytes, key);
    void *tagged = (char *)leaf + LEAF_TAG;

    void *target = follow(link);
    if (!target) {
        publish(link, tagged);
        return leaf;
    }
    struct node *node = target;
    if (as_leaf(target) || at < node->depth) {
        node = node_new(arena, 4, at, leaf->bytes);
        if (node)
            attach(node, shared_bytes(target), target);
    } else if (child_count(node) == node->capacity) {
        node = enlarge(arena, node);
    }
    if (!node)
        return NULL;
    attach(node, key, tagged);
    if (node != target)
        publish(link, node);
    return leaf;
}

struct trie_key *trie_insert(trie_link *root, struct arena *arena, slice key, size_t owner_size)
{
    trie_link *link = root;
    size_t matched = 0;
    for (void *target; (target = follow(link));) {
        slice shared = shared_bytes(target);
        matched = first_difference(key, shared, matched);
        struct trie_key *leaf = as_leaf(target);
        if (leaf && matched == key.size && matched == shared.size)
            return leaf;
        trie_link *next = leaf || matched < shared.size ? NULL : link_for(target, key);
        if (!next)
            break;
        link = next;
        matched++;
    }
    return add_leaf(link, matched, arena, key, owner_size);
}

struct trie_key *trie_find(const trie_link *root, slice key)
{
    for (void *target = follow(root); target;) {
        struct trie_key *leaf = as_leaf(target);
        if (leaf)
            return slice_equal(trie_key_slice(leaf), key) ? leaf : NULL;
        struct node *node = target;
        trie_link *link = key.size < node->depth ? NULL : link_for(node, key);
        target = link ? follow(link) : NULL;
    }
    return NULL;
}

/* The lowest key under `target`, or with a negative `sign` the highest. */
static struct trie_key *outermost(void *target, int sign)
{
    while (target && !as_leaf(target)) {
        struct node *node = target;
        target = sign > 0 ? follow(&node->end) : NULL;
        if (!target)
            target = neighbour(node, sign > 0 ? NO_BYTE : FANOUT, sign);
    }
    return target ? as_leaf(target) : NULL;
}

static struct trie_key *seek_under(void *target, size_t matched, slice key, enum trie_seek how)
{
    if (!target)
        return NULL;
    int sign = how == TRIE_BEFORE ? -1 : 1;
    slice shared = shared_bytes(target);
    matched = first_difference(key, shared, matched);
    struct trie_key *leaf = as_leaf(target);
    if (leaf && matched == key.size && matched == shared.size)
        return how == TRIE_FROM ? leaf : NULL;
    if (leaf || matched < shared.size) {
        bool higher = matched == key.size ||
                      (matched < shared.size && shared.data[matched] > key.data[matched]);
        return higher == (sign > 0) ? outermost(target, sign) : NULL;
    }

    struct node *node = target;
    trie_link *link = link_for(node, key);
    struct trie_key *found = link ? seek_under(follow(link), matched + 1, key, how) : NULL;
    if (found)
        return found;
    int byte = key.size == matched ? NO_BYTE : key.data[matched];
    void *next = neighbour(node, byte, sign);
    if (!next && sign < 0 && byte != NO_BYTE)
        next = follow(&node->end);
    return outermost(next, sign);
}

struct trie_key *trie_seek(const trie_link *root, slice key, enum trie_seek how)
{
    return seek_under(follow(root), 0, key, how);
}

struct trie_key *trie_last(const trie_link *root)
{
    return outermost(follow(root), -1);
}
