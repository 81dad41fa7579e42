/* How row keys and qualifiers are spelled: in the tree, in arguments and in output. The mapping is
 * one to one, and backups depend on it. docs/tree.md has the rules. */
#pragma once

#include "engine/base/buffer.h"

enum key_role { ROLE_ROW, ROLE_QUALIFIER };

/* These two add to `out`, and report a lack of memory there. */
void name_escape(slice key, enum key_role role, struct buffer *out);
/* False if no key has this name. */
bool name_unescape(slice name, enum key_role role, struct buffer *out);

/* Whether the key differs from its name. True, too, if memory ran out. */
bool name_needs_escape(slice key, enum key_role role);
/* Adds `text` with each whole %XX decoded, whether or not it is a name. */
void name_decode_loosely(slice text, struct buffer *out);
/* Where a final `@digits` begins, or the size if there is none. */
size_t name_timestamp_at(slice name);
/* Splits `name@TS`. *timestamp is -1 for a plain name. False if TS is not as we would write it. */
bool name_split_timestamp(slice name, slice *plain, int64_t *timestamp);

/* Text of any origin, made fit for a message: valid UTF-8, no control bytes, and short. */
struct shown {
    char text[128];
};

struct shown shown(slice bytes);
