/* When and where a table splits. */
#include "tests/support/fixture.h"

enum { ROWS = 2000, VALUE_BYTES = 200, FLUSH_BYTES = 16384, FILE_BYTES = 100000 };

struct census {
    size_t count;
    uint64_t largest;
    size_t longest_start;
    struct buffer end;
};

static int count_region(void *context, const struct cellfs_region *region)
{
    struct census *census = context;
    assert_bytes(region->start, buffer_slice(&census->end));
    buffer_set(&census->end, region->end);
    census->count++;
    census->largest = MAX(census->largest, region->bytes);
    census->longest_start = MAX(census->longest_start, region->start.size);
    return 0;
}

/* Also checks that the regions cover all rows without a gap. */
static struct census take_census(struct fixture *fx)
{
    struct census census = {0};
    must(cellfs_regions(fx->table, count_region, &census, ERR));
    assert_int_equal(census.end.size, 0);
    buffer_free(&census.end);
    return census;
}

static struct fixture *with_policy(void **state, const char *policy, const char *configuration)
{
    char text[512];
    snprintf(text, sizeof text,
             "{MEMSTORE_FLUSHSIZE => %d, MAX_FILESIZE => %d, SPLIT_POLICY => '%s', "
             "CONFIGURATION => {%s}}\n{NAME => 'f', BLOCKSIZE => 1024}",
             FLUSH_BYTES, FILE_BYTES, policy, configuration);
    create_table(*state, text);
    return *state;
}

static struct census grow_to(struct fixture *fx, size_t rows)
{
    for (size_t row = (size_t)count_versions(fx); row < rows; row++) {
        put_rows(fx, row, 1, VALUE_BYTES);
        manual_executor_run(&fx->executor, 1);
    }
    must(cellfs_flush(fx->table, ERR));
    fixture_settle(fx);
    struct census census = take_census(fx);
    fixture_crash(fx);
    assert_int_equal(take_census(fx).count, census.count);
    check_rows(fx, rows, VALUE_BYTES);
    return census;
}

static void check_bounded_growth(struct fixture *fx)
{
    struct census census = grow_to(fx, ROWS);
    assert_in_range(census.largest, 1, FILE_BYTES);
    assert_in_range(census.count, 5, 20);
}

/* 100 rows are less than twice the flush size, 200 are more, and 400 are less than a full file. */
static void check_early_split(struct fixture *fx)
{
    assert_int_equal(grow_to(fx, 100).count, 1);
    assert_int_equal(grow_to(fx, 200).count, 2);
    assert_int_equal(grow_to(fx, 400).count, 2);
}

static void the_constant_size_policy_splits_only_at_the_largest_size(void **state)
{
    struct fixture *fx = with_policy(state, "ConstantSize", "");
    assert_int_equal(grow_to(fx, 400).count, 1);
    check_bounded_growth(fx);
}

static void the_stepping_policy_splits_the_first_region_early(void **state)
{
    struct fixture *fx = with_policy(state, "Stepping", "");
    check_early_split(fx);
    check_bounded_growth(fx);
}

static void the_increasing_policy_raises_its_size_with_the_cube_of_the_regions(void **state)
{
    struct fixture *fx = *state;
    create_table(fx, "{MEMSTORE_FLUSHSIZE => 16384}\n{NAME => 'f', BLOCKSIZE => 1024}");
    check_early_split(fx);
    assert_int_equal(grow_to(fx, 1100).count, 2);
    assert_int_equal(grow_to(fx, 1500).count, 3);
}

static void the_key_prefix_policy_keeps_a_prefix_in_one_region(void **state)
{
    struct fixture *fx =
        with_policy(state, "KeyPrefix", "KeyPrefixRegionSplitPolicy.prefix_length => 4");
    check_bounded_growth(fx);
    assert_int_equal(take_census(fx).longest_start, 4);
}

static void the_delimited_policy_splits_before_the_delimiter(void **state)
{
    struct fixture *fx = with_policy(state, "DelimitedKeyPrefix",
                                     "DelimitedKeyPrefixRegionSplitPolicy.delimiter => '--'");
    uint8_t value[VALUE_BYTES];
    for (int row = 0; row < ROWS; row++) {
        char path[32];
        snprintf(path, sizeof path, "%03d--%d/f/q", row % 100, row);
        random_fill(&fx->random, value, sizeof value);
        must(try_put(fx, path, 1, slice_at(value, sizeof value)));
    }
    fixture_settle(fx);
    assert_in_range(take_census(fx).count, 5, 20);
    assert_int_equal(take_census(fx).longest_start, 3);
    assert_int_equal(count_versions(fx), ROWS);
}

static void a_region_of_one_prefix_stays_whole(void **state)
{
    struct fixture *fx =
        with_policy(state, "KeyPrefix", "KeyPrefixRegionSplitPolicy.prefix_length => 1");
    /* The prefix itself may become a boundary, with an empty region before it. */
    struct census census = grow_to(fx, ROWS);
    assert_in_range(census.count, 1, 2);
    assert_true(census.largest > (uint64_t)ROWS * VALUE_BYTES);
}

static void with_the_disabled_policy_a_table_splits_only_by_hand(void **state)
{
    struct fixture *fx = with_policy(state, "Disabled", "");
    assert_int_equal(grow_to(fx, ROWS).count, 1);
    must(cellfs_split(fx->table, BYTES("0010"), ERR));
    must(cellfs_split(fx->table, BYTES("0010"), ERR));
    assert_int_equal(grow_to(fx, ROWS).count, 2);
}

static void a_split_copies_no_data(void **state)
{
    struct fixture *fx = with_policy(state, "Disabled", "");
    grow_to(fx, ROWS);
    uint64_t before = fx->io.bytes_written;
    must(cellfs_split(fx->table, BYTES("0010"), ERR));
    assert_in_range(fx->io.bytes_written - before, 1, 4 * KIB);
    check_rows(fx, ROWS, VALUE_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(the_constant_size_policy_splits_only_at_the_largest_size),
        fixture_test(the_stepping_policy_splits_the_first_region_early),
        fixture_test(the_increasing_policy_raises_its_size_with_the_cube_of_the_regions),
        fixture_test(the_key_prefix_policy_keeps_a_prefix_in_one_region),
        fixture_test(the_delimited_policy_splits_before_the_delimiter),
        fixture_test(a_region_of_one_prefix_stays_whole),
        fixture_test(with_the_disabled_policy_a_table_splits_only_by_hand),
        fixture_test(a_split_copies_no_data),
    };
    return run_test_group(tests);
}
