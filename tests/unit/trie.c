/* The trie against a sorted array. */
#include "engine/trie.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

enum { KEYS = 2000, OWNER_BYTES = 8, KEY_BYTES_MAX = 40 };

struct sorted {
    struct trie_key *keys[KEYS];
    size_t count;
};

static size_t count_before(const struct sorted *sorted, slice key)
{
    size_t low = 0;
    for (size_t high = sorted->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (slice_compare(trie_key_slice(sorted->keys[middle]), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct trie_key *key_at(const struct sorted *sorted, size_t at)
{
    return at < sorted->count ? sorted->keys[at] : NULL;
}

/* Gives the key if both have it. */
static struct trie_key *compare_around(const trie_link *root, const struct sorted *sorted,
                                       slice key)
{
    size_t at = count_before(sorted, key);
    struct trie_key *from = key_at(sorted, at);
    struct trie_key *exact = from && slice_equal(trie_key_slice(from), key) ? from : NULL;
    assert_ptr_equal(trie_find(root, key), exact);
    assert_ptr_equal(trie_seek(root, key, TRIE_FROM), from);
    assert_ptr_equal(trie_seek(root, key, TRIE_AFTER), key_at(sorted, at + (exact != NULL)));
    assert_ptr_equal(trie_seek(root, key, TRIE_BEFORE), key_at(sorted, at - 1));
    assert_ptr_equal(trie_last(root), key_at(sorted, sorted->count - 1));
    return exact;
}

static void compare_with_keys_of(size_t letters, size_t longest, size_t stem)
{
    struct random random = {test_seed()};
    struct sorted sorted = {0};
    struct arena arena = {0};
    trie_link root = NULL;
    for (size_t i = 0; i < KEYS; i++) {
        uint8_t bytes[KEY_BYTES_MAX];
        slice key = slice_at(bytes, random_below(&random, longest + 1));
        for (size_t at = 0; at < key.size; at++) {
            bytes[at] = (uint8_t)(random_below(&random, letters) * 255 / (letters - 1));
            if (at < stem && !random_one_in(&random, 100))
                bytes[at] = 's';
        }
        struct trie_key *known = compare_around(&root, &sorted, key);
        struct trie_key *inserted = trie_insert(&root, &arena, key, OWNER_BYTES);
        require(inserted && (!known || inserted == known));
        assert_bytes(trie_key_slice(inserted), key);
        uint64_t *owner = trie_owner(inserted, OWNER_BYTES);
        assert_int_equal(*owner, known ? slice_hash(key, 0) : 0);
        *owner = slice_hash(key, 0);
        if (known)
            continue;
        size_t place = count_before(&sorted, key);
        for (size_t at = sorted.count++; at > place; at--)
            sorted.keys[at] = sorted.keys[at - 1];
        sorted.keys[place] = inserted;
    }
    for (size_t at = 0; at < sorted.count; at++)
        assert_non_null(compare_around(&root, &sorted, trie_key_slice(sorted.keys[at])));
    arena_free(&arena);
}

static void keys_that_are_prefixes_of_each_other_stay_in_order(void **state)
{
    (void)state;
    compare_with_keys_of(2, 12, 0);
}

static void nodes_of_every_width_keep_their_keys_in_order(void **state)
{
    (void)state;
    static const size_t widths[] = {4, 5, 16, 17, 48, 49, 256};
    for (size_t i = 0; i < COUNT_OF(widths); i++)
        compare_with_keys_of(widths[i], 3, 0);
}

static void keys_that_leave_a_long_shared_prefix_stay_in_order(void **state)
{
    (void)state;
    compare_with_keys_of(3, KEY_BYTES_MAX, 32);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_that_are_prefixes_of_each_other_stay_in_order),
        cmocka_unit_test(nodes_of_every_width_keep_their_keys_in_order),
        cmocka_unit_test(keys_that_leave_a_long_shared_prefix_stay_in_order),
    };
    return run_test_group(tests);
}
