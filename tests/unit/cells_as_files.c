/* Cells as files: the timestamps, access and values that drafts and renames give them. */
#include "engine/rope.h"
#include "tests/support/fixture.h"

#define CELL "r/f/q"

static int try_create(struct fixture *fx, int64_t timestamp, struct cellfs_draft **draft)
{
    struct cellfs_key key = key_of(CELL);
    struct cellfs_draft_start start = {.key = &key, .timestamp = timestamp, .creates = true};
    return cellfs_draft_open(fx->table, &start, draft, ERR);
}

static struct cellfs_draft *create(struct fixture *fx, int64_t timestamp, const char *text)
{
    struct cellfs_draft *draft;
    must(try_create(fx, timestamp, &draft));
    if (*text)
        must(cellfs_draft_write(draft, slice_of(text), 0, ERR));
    return draft;
}

static int finish(struct cellfs_draft *draft)
{
    struct cellfs_version version;
    int rc = cellfs_draft_publish(draft, &version, ERR);
    cellfs_draft_close(draft);
    return rc;
}

static struct cellfs_value *value_of(struct fixture *fx, const char *path)
{
    struct cellfs_key key = key_of(path);
    struct cellfs_version version;
    struct cellfs_value *value;
    require(must(cellfs_get(fx->table, &key, CELLFS_NEWEST, &version, &value, ERR)));
    return value;
}

static void an_unwritten_draft_makes_a_version_only_if_there_is_none(void **state)
{
    struct fixture *fx = *state;
    create_table(fx, "");
    struct cellfs_draft *first = create(fx, CELLFS_NEWEST, "");
    struct cellfs_draft *second = create(fx, CELLFS_NEWEST, "");
    fx->clock.now_ms += 5;
    assert_int_equal(finish(first), 1);
    assert_int_equal(finish(second), 0);
    assert_string_equal(versions(fx, CELL), "1700000000000=");
}

static void a_staged_draft_keeps_its_time_and_access_in_a_crash(void **state)
{
    struct fixture *fx = *state;
    struct cellfs_key key = key_of(CELL);
    struct cellfs_access access = {0600, 7, 8};
    struct cellfs_version version;
    create_table(fx, "");
    struct cellfs_draft *draft = create(fx, CELLFS_NEWEST, "v");
    must(cellfs_draft_stage(draft, ERR));
    cellfs_draft_set_time(draft, 42);
    cellfs_draft_set_access(draft, access);
    must(cellfs_draft_stage(draft, ERR));
    fixture_snapshot(fx);
    cellfs_draft_close(draft);
    fixture_roll_back(fx);
    must(fixture_open(fx));
    put(fx, CELL, "next");
    assert_int_equal(cellfs_get(fx->table, &key, 42, &version, NULL, ERR), 1);
    assert_true(access_equal(version.access, access));
}

static void a_sibling_that_the_limits_would_hide_is_refused(void **state)
{
    struct fixture *fx = *state;
    struct cellfs_draft *draft;
    create_table(fx, "{NAME => 'f', VERSIONS => 1, TTL => 60}");
    must_fail(try_create(fx, 5, &draft), ERANGE, "older than the TTL");
    draft = create(fx, START_MS - 1, "too late");
    put(fx, CELL, "v");
    must_fail(finish(draft), ERANGE, "VERSIONS newer ones exist");
    assert_string_equal(versions(fx, CELL), "1700000000000=v");
}

static void deleting_a_version_cancels_its_drafts(void **state)
{
    struct fixture *fx = *state;
    struct cellfs_key key = key_of(CELL);
    create_table(fx, "");
    put_at(fx, CELL, 1, "old");
    struct cellfs_draft *draft = create(fx, 1, "new");
    must(cellfs_delete_version(fx->table, &key, 1, ERR));
    assert_int_equal(finish(draft), 0);
    assert_string_equal(versions(fx, CELL), "");
}

static void a_draft_never_replaces_a_version_that_took_the_timestamp_of_its_own(void **state)
{
    struct fixture *fx = *state;
    struct cellfs_key key = key_of(CELL);
    struct cellfs_version version;
    create_table(fx, "");
    struct cellfs_draft *draft = create(fx, CELLFS_NEWEST, "mine");
    must(cellfs_draft_publish(draft, &version, ERR));
    must(cellfs_delete_version(fx->table, &key, version.timestamp, ERR));
    put(fx, CELL, "theirs");
    must(cellfs_draft_write(draft, BYTES("M"), 0, ERR));
    must(finish(draft));
    assert_string_equal(versions(fx, CELL), "1700000000001=Mine 1700000000000=theirs");
}

static void a_draft_still_makes_one_version_after_that_is_dated_and_moved(void **state)
{
    struct fixture *fx = *state;
    struct cellfs_key key = key_of(CELL);
    struct cellfs_version version;
    create_table(fx, "");
    struct cellfs_draft *draft = create(fx, CELLFS_NEWEST, "a");
    must(cellfs_draft_publish(draft, &version, ERR));
    must(cellfs_set_time(fx->table, &key, CELLFS_NEWEST, 7, &version, ERR));
    must(cellfs_draft_write(draft, BYTES("b"), 1, ERR));
    struct cellfs_arrival to = {fx->table, key_of("s/f/q"), CELLFS_NEWEST, CELLFS_NEWEST,
                                .dated = false};
    must_fail(cellfs_draft_follow(draft, &to, 7, ERR), EBUSY, "must be published");
    must(cellfs_draft_publish(draft, &version, ERR));
    must(cellfs_move(fx->table, &key, CELLFS_NEWEST, &to, &version, ERR));
    must(cellfs_draft_follow(draft, &to, version.timestamp, ERR));
    must(cellfs_draft_write(draft, BYTES("c"), 2, ERR));
    must(finish(draft));
    assert_string_equal(versions(fx, CELL), "");
    assert_string_equal(versions(fx, "s/f/q"), "1700000000001=abc");
}

static void a_refreshed_draft_starts_from_the_newest_value(void **state)
{
    struct fixture *fx = *state;
    create_table(fx, "");
    struct cellfs_draft *draft = create(fx, CELLFS_NEWEST, "");
    put(fx, CELL, "fresh");
    must(cellfs_draft_refresh(draft, ERR));
    must(cellfs_draft_write(draft, BYTES("F"), 0, ERR));
    must(finish(draft));
    assert_string_equal(get(fx, CELL), "Fresh");
}

static void a_copied_cell_pushes_out_none_of_its_copied_siblings(void **state)
{
    struct fixture *fx = *state;
    create_table(fx, "");
    for (int64_t timestamp = 1; timestamp <= 4; timestamp++) {
        struct cellfs_draft *draft = create(fx, timestamp < 4 ? timestamp : CELLFS_NEWEST, "v");
        cellfs_draft_set_time(draft, timestamp);
        must(finish(draft));
    }
    assert_string_equal(versions(fx, CELL), "4=v 3=v 2=v 1=v");
}

static void a_file_that_is_no_newer_and_has_the_same_bytes_adds_no_version(void **state)
{
    struct fixture *fx = *state;
    create_table(fx, "");
    put_rows(fx, 0, 1, CHUNK_BYTES + 5);
    struct cellfs_value *value = cellfs_value_new(get_bytes(fx, "000000/f/q"));
    struct cellfs_arrival to = {fx->table, key_of("000000/f/q"), CELLFS_NEWEST, 5, .dated = false};
    for (int repeat = 0; repeat < 2; repeat++) {
        struct cellfs_version version;
        assert_int_equal(cellfs_arrive(&to, value, &version, ERR), CELLFS_STORED);
        assert_int_equal(version.timestamp, START_MS);
        assert_int_equal(version.size, CHUNK_BYTES + 5);
    }
    cellfs_value_release(value);
    check_rows(fx, 1, CHUNK_BYTES + 5);
}

static void put_value(struct fixture *fx, const char *path, const struct cellfs_value *value)
{
    struct cellfs_mutation mutation = {.key = key_of(path), .held_value = value};
    must(cellfs_write(fx->table, &mutation, 1, NULL, ERR));
}

static void a_paged_out_value_takes_little_memory_and_outlives_its_cell(void **state)
{
    struct fixture *fx = *state;
    create_table(fx, "");
    put_rows(fx, 0, 1, 100000);
    struct cellfs_value *value = value_of(fx, "000000/f/q");
    must(try_delete(fx, CELLFS_DELETE_ROW, "000000//"));
    must(cellfs_value_page_out(value, ERR));
    assert_in_range(cellfs_value_memory(value), 1, KIB);
    put_value(fx, "000000/f/q", value);
    cellfs_value_release(value);
    fixture_crash(fx);
    check_rows(fx, 1, 100000);
}

static void a_large_value_from_another_store_is_copied(void **state)
{
    struct fixture *fx = *state;
    struct fixture *other = fixture_new(test_seed());
    create_table(fx, "");
    create_table(other, "");
    put_rows(other, 0, 1, 2 * CHUNK_BYTES + 5);
    struct cellfs_value *value = value_of(other, "000000/f/q");
    put_value(fx, "000000/f/q", value);
    cellfs_value_release(value);
    fixture_free(other);
    check_rows(fx, 1, 2 * CHUNK_BYTES + 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(an_unwritten_draft_makes_a_version_only_if_there_is_none),
        fixture_test(a_staged_draft_keeps_its_time_and_access_in_a_crash),
        fixture_test(a_sibling_that_the_limits_would_hide_is_refused),
        fixture_test(deleting_a_version_cancels_its_drafts),
        fixture_test(a_draft_never_replaces_a_version_that_took_the_timestamp_of_its_own),
        fixture_test(a_draft_still_makes_one_version_after_that_is_dated_and_moved),
        fixture_test(a_refreshed_draft_starts_from_the_newest_value),
        fixture_test(a_copied_cell_pushes_out_none_of_its_copied_siblings),
        fixture_test(a_file_that_is_no_newer_and_has_the_same_bytes_adds_no_version),
        fixture_test(a_paged_out_value_takes_little_memory_and_outlives_its_cell),
        fixture_test(a_large_value_from_another_store_is_copied),
    };
    return run_test_group(tests);
}
