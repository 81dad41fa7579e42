/* How keys are spelled as names. */
#include "region/text/name.h"
#include "tests/support/random.h"
#include "tests/support/testing.h"

enum { SAMPLES = 100000 };

static void check_spelling(enum key_role role, slice key, const char *name)
{
    struct buffer out = {0};
    name_escape(key, role, &out);
    assert_bytes(buffer_slice(&out), slice_of(name));
    assert_int_equal(name_needs_escape(key, role), !slice_equal(key, slice_of(name)));
    buffer_clear(&out);
    assert_true(name_unescape(slice_of(name), role, &out));
    assert_bytes(buffer_slice(&out), key);
    buffer_free(&out);
}

static void check_in_both_roles(slice key, const char *name)
{
    check_spelling(ROLE_ROW, key, name);
    check_spelling(ROLE_QUALIFIER, key, name);
}

static void ordinary_keys_appear_as_they_are(void **state)
{
    (void)state;
    static const char *const keys[] = {"张三",  "zhang@qq.com", "50%",
                                       "a%20b", "a%2fb",        "two words"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        check_in_both_roles(slice_of(keys[i]), keys[i]);
    check_spelling(ROLE_QUALIFIER, BYTES(".x"), ".x");
    check_spelling(ROLE_ROW, BYTES("me@163"), "me@163");
    check_spelling(ROLE_ROW, BYTES("%"), "%");
}

static void offending_bytes_and_every_percent_sign_are_escaped(void **state)
{
    (void)state;
    check_in_both_roles(BYTES("a/b"), "a%2Fb");
    check_in_both_roles(BYTES("5%/"), "5%25%2F");
    check_in_both_roles(BYTES("\xFF\x00"), "%FF%00");
    check_in_both_roles(BYTES("\x1F\x7F"), "%1F%7F");
    check_in_both_roles(BYTES("."), "%2E");
    check_in_both_roles(BYTES(".."), "%2E.");
    check_in_both_roles(BYTES("a%+"), "a%25+");
    check_spelling(ROLE_ROW, BYTES(".x"), "%2Ex");
    check_spelling(ROLE_QUALIFIER, BYTES("me@163"), "me%40163");
    check_spelling(ROLE_QUALIFIER, NO_BYTES, "%");
}

static void a_key_that_is_the_name_of_another_is_escaped(void **state)
{
    (void)state;
    check_in_both_roles(BYTES("a%2Fb"), "a%252Fb");
    check_in_both_roles(BYTES("a%252Fb"), "a%25252Fb");
    check_spelling(ROLE_QUALIFIER, BYTES("%"), "%25");
}

static void a_name_that_no_key_has_is_refused(void **state)
{
    (void)state;
    static const char *const names[] = {"", "a\n", "\xFF", "\xED\xA0\x80", "\xC0\x80", "..", "a%+"};
    struct buffer key = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        assert_false(name_unescape(slice_of(names[i]), ROLE_ROW, &key));
        assert_false(name_unescape(slice_of(names[i]), ROLE_QUALIFIER, &key));
    }
    assert_false(name_unescape(BYTES(".x"), ROLE_ROW, &key));
    assert_false(name_unescape(BYTES("@12"), ROLE_QUALIFIER, &key));
}

static void a_timestamp_has_one_spelling(void **state)
{
    (void)state;
    slice plain;
    int64_t timestamp;
    assert_true(name_split_timestamp(BYTES("c@1@9223372036854775806"), &plain, &timestamp));
    assert_bytes(plain, BYTES("c@1"));
    assert_int_equal(timestamp, INT64_MAX - 1);
    assert_true(name_split_timestamp(BYTES("c@0"), &plain, &timestamp));
    assert_int_equal(timestamp, 0);
    assert_true(name_split_timestamp(BYTES("c@"), &plain, &timestamp));
    assert_int_equal(timestamp, -1);
    assert_false(name_split_timestamp(BYTES("c@007"), &plain, &timestamp));
    assert_false(name_split_timestamp(BYTES("c@9223372036854775807"), &plain, &timestamp));
}

static void keys_and_names_map_one_to_one(void **state)
{
    (void)state;
    static const char *const pieces[] = {"%", "%",  "%25",  "25",   "2F",  "%2F", "%2E", "%40",
                                         ".", "/",  "@",    "7",    "+",   "a",   "%FF", "%00",
                                         "é", "\n", "\xC3", "\xA9", "%C3", "%A9"};
    struct random random = {test_seed()};
    struct buffer text = {0};
    struct buffer name = {0};
    struct buffer key = {0};
    for (size_t i = 0; i < SAMPLES; i++) {
        enum key_role role = i % 2 ? ROLE_ROW : ROLE_QUALIFIER;
        buffer_clear(&text);
        for (size_t left = 1 + random_below(&random, 5); left; left--)
            buffer_put(&text, slice_of(random_pick(&random, pieces)));

        name.size = key.size = 0;
        name_escape(buffer_slice(&text), role, &name);
        assert_null(memchr(name.data, '/', name.size));
        assert_true(name_unescape(buffer_slice(&name), role, &key));
        assert_bytes(buffer_slice(&key), buffer_slice(&text));

        name.size = key.size = 0;
        if (name_unescape(buffer_slice(&text), role, &key)) {
            name_escape(buffer_slice(&key), role, &name);
            assert_bytes(buffer_slice(&name), buffer_slice(&text));
        }
    }
    buffer_free(&text);
    buffer_free(&name);
    buffer_free(&key);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_keys_appear_as_they_are),
        cmocka_unit_test(offending_bytes_and_every_percent_sign_are_escaped),
        cmocka_unit_test(a_key_that_is_the_name_of_another_is_escaped),
        cmocka_unit_test(a_name_that_no_key_has_is_refused),
        cmocka_unit_test(a_timestamp_has_one_spelling),
        cmocka_unit_test(keys_and_names_map_one_to_one),
    };
    return run_test_group(tests);
}
