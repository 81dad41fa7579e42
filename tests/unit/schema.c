/* The text of a schema, and what declaring it does to a table. */
#include "tests/support/fixture.h"

static void check_text(struct fixture *fx, const char *expected)
{
    const struct cellfs_schema *schema = cellfs_schema_get(fx->table);
    assert_bytes(schema->text, slice_of(expected));
    cellfs_schema_release(schema);
}

static void every_setting_is_shown_as_it_was_written(void **state)
{
    static const char text[] =
        "{MAX_FILESIZE => 1073741824, MEMSTORE_FLUSHSIZE => 65536, "
        "SPLIT_POLICY => 'KeyPrefixRegionSplitPolicy', "
        "CONFIGURATION => {'KeyPrefixRegionSplitPolicy.prefix_length' => '2', "
        "'DelimitedKeyPrefixRegionSplitPolicy.delimiter' => '\\'#'}}\n"
        "{NAME => 'info', VERSIONS => 3, TTL => 86400}\n"
        "{NAME => 'it\\'s #\\\\', VERSIONS => 1}\n"
        "{NAME => '照片', VERSIONS => 9, MIN_VERSIONS => 2, BLOOMFILTER => 'NONE', "
        "COMPRESSION => 'NONE', BLOCKSIZE => 65536, BLOCKCACHE => false, IN_MEMORY => true}\n";
    struct fixture *fx = *state;
    create_table(fx, text);
    check_text(fx, text);
    fixture_crash(fx);
    check_text(fx, text);
}

static void text_from_any_editor_is_read_and_shown_in_one_form(void **state)
{
    struct fixture *fx = *state;
    create_table(fx, "\uFEFF# users\r\n\r\n{name=>\"b\",\u00A0ttl => 'FOREVER',},  # {oops\r\n"
                     "\t{NAME => a, VERSIONS => '5', TTL => '86400 SECONDS (1 DAY)'}");
    check_text(fx, "{NAME => 'a', VERSIONS => 5, TTL => 86400}\n{NAME => 'b', VERSIONS => 3}\n");
}

static void bad_text_is_refused_with_its_line_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"{NAME => 'a'}\r\n\nhello", "line 3: expected a line such as"},
        {"{NAME => 'a'", "expected , or } before the end of the line"},
        {"{NAME 'a'}", "expected => at: 'a'}"},
        {"{NAME => }", "expected a name"},
        {"{NAME => 'a}", "a quote is not closed"},
        {"{NAME => ‘a’}", "‘ is typographic"},
        {"{NAME => 'a', COLOUR => 1}", "unknown setting 'COLOUR'"},
        {"{NAME => 'a', TTL => 1, TTL => 2}", "TTL is given twice"},
        {"{NAME => 'a', VERSIONS => 0}", "VERSIONS must be a whole number from 1"},
        {"{NAME => 'a', TTL => 1.5}", "not '1.5'"},
        {"{NAME => 'a', TTL => 99999999999999999999}", "TTL must be a whole number"},
        {"{NAME => 'a', MIN_VERSIONS => 4}", "MIN_VERSIONS is more than VERSIONS"},
        {"{NAME => 'a', BLOOMFILTER => 'BIG'}", "use one of NONE, ROW, ROWCOL"},
        {"{NAME => 'a', MAX_FILESIZE => 99999}", "MAX_FILESIZE belongs on a line without NAME"},
        {"{VERSIONS => 2}", "VERSIONS belongs on a line with NAME"},
        {"{}\n{}", "line 2: only one line may be without NAME"},
        {"{NAME => 'a'}\n{NAME => 'a'}", "line 2: the family 'a' is named twice"},
        {"{NAME => 'a:b'}", "'a:b' cannot name a family"},
        {"{NAME => '\xFF'}", "not UTF-8"},
        {"{CONFIGURATION => 1}", "expected {"},
        {"{CONFIGURATION => {DelimitedKeyPrefixRegionSplitPolicy.delimiter => ''}}", "1 to 7"},
    };
    struct fixture *fx = *state;
    create_table(fx, "{NAME => 'f'}");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        must_fail(cellfs_schema_declare(fx->table, slice_of(cases[i][0]), CELLFS_NEWEST, NULL, ERR),
                  EINVAL, cases[i][1]);
    check_text(fx, "{NAME => 'f', VERSIONS => 3}\n");
}

static void empty_text_changes_nothing(void **state)
{
    struct fixture *fx = *state;
    create_table(fx, "{NAME => 'f', VERSIONS => 7}");
    declare(fx, "\n# nothing\n");
    check_text(fx, "{NAME => 'f', VERSIONS => 7}\n");
}

static void a_family_left_out_stays_only_if_a_row_has_it(void **state)
{
    struct fixture *fx = *state;
    create_table(fx, "");
    put(fx, "r/cells/q", "v");
    must(cellfs_keep(fx->table, BYTES("r"), "kept", ERR));
    put(fx, "r/unused/q", "v");
    must(try_delete(fx, CELLFS_DELETE_FAMILY, "r/unused/"));
    declare(fx, "{NAME => 'new'}");
    fixture_crash(fx);
    check_text(fx, "{NAME => 'cells', VERSIONS => 3}\n{NAME => 'kept', VERSIONS => 3}\n"
                   "{NAME => 'new', VERSIONS => 3}\n");
    must_fail(try_put(fx, "r/unused/q", CELLFS_NEWEST, BYTES("v")), EPERM, "no family 'unused'");
}

static void withdrawing_opens_the_table_and_ends_its_ttls(void **state)
{
    struct fixture *fx = *state;
    create_table(fx, "{NAME => 'f', VERSIONS => 7, TTL => 1}");
    put(fx, "r/f/q", "v");
    must(cellfs_schema_withdraw(fx->table, ERR));
    fx->clock.now_ms += 5000;
    put(fx, "r/g/q", "w");
    assert_string_equal(get(fx, "r/f/q"), "v");
    check_text(fx, "{NAME => 'f', VERSIONS => 7}\n{NAME => 'g', VERSIONS => 3}\n");
}

static void an_open_table_makes_room_for_versions_that_arrive_in_any_order(void **state)
{
    static const int64_t timestamps[] = {4, 2, 7, 1, 6, 3, 5};
    struct fixture *fx = *state;
    struct cellfs_value *value = cellfs_value_new(BYTES("v"));
    struct cellfs_version version;
    create_table(fx, "");
    for (size_t i = 0; i < COUNT_OF(timestamps); i++) {
        struct cellfs_arrival to = {fx->table, key_of("r/f/q"), timestamps[i], timestamps[i],
                                    .dated = false};
        assert_int_equal(cellfs_arrive(&to, value, &version, ERR), CELLFS_STORED);
    }
    cellfs_value_release(value);
    fixture_crash(fx);
    assert_string_equal(versions(fx, "r/f/q"), "7=v 6=v 5=v 4=v 3=v 2=v 1=v");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(every_setting_is_shown_as_it_was_written),
        fixture_test(text_from_any_editor_is_read_and_shown_in_one_form),
        fixture_test(bad_text_is_refused_with_its_line_and_cause),
        fixture_test(empty_text_changes_nothing),
        fixture_test(a_family_left_out_stays_only_if_a_row_has_it),
        fixture_test(withdrawing_opens_the_table_and_ends_its_ttls),
        fixture_test(an_open_table_makes_room_for_versions_that_arrive_in_any_order),
    };
    return run_test_group(tests);
}
