/* Building and parsing bytes. Fixed integers are little-endian; varints are LEB128.
 * Both sides remember a failure, so a caller checks once, after a run of calls. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/slice.h"

#include <endian.h>

enum { VARINT_MAX = 10 };

/* Zeroed is empty. `failed` means that memory ran out and the contents are incomplete. */
struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

bool buffer_grow(struct buffer *buffer, size_t extra);
void buffer_free(struct buffer *buffer);
/* Leaves a NUL after the contents. */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* Room for `extra` bytes after the contents, or NULL. The size does not change. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->capacity - buffer->size <= extra && !buffer_grow(buffer, extra))
        return NULL;
    return buffer->data + buffer->size;
}

static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

static inline slice buffer_slice(const struct buffer *buffer)
{
    return slice_at(buffer->data, buffer->size);
}

static inline int buffer_check(const struct buffer *buffer, failure *err)
{
    return buffer->failed ? error_memory(err) : 0;
}

static inline void buffer_put(struct buffer *buffer, slice bytes)
{
    uint8_t *to = buffer_reserve(buffer, bytes.size);
    if (to)
        buffer->size += slice_copy(to, bytes).size;
}

static inline void buffer_set(struct buffer *buffer, slice bytes)
{
    buffer_clear(buffer);
    buffer_put(buffer, bytes);
}

static inline void store_fixed(uint8_t *to, uint64_t number, size_t width)
{
    number = htole64(number);
    memcpy(to, &number, width);
}

static inline uint64_t load_fixed(const uint8_t *from, size_t width)
{
    uint64_t number = 0;
    memcpy(&number, from, width);
    return le64toh(number);
}

static inline void buffer_put_fixed(struct buffer *buffer, uint64_t number, size_t width)
{
    uint8_t *to = buffer_reserve(buffer, width);
    if (!to)
        return;
    store_fixed(to, number, width);
    buffer->size += width;
}

static inline uint8_t *store_varint(uint8_t *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *to++ = (uint8_t)(number | 0x80);
    *to++ = (uint8_t)number;
    return to;
}

static inline uint8_t *store_sized(uint8_t *to, slice bytes)
{
    to = store_varint(to, bytes.size);
    return to + slice_copy(to, bytes).size;
}

static inline void buffer_put_varint(struct buffer *buffer, uint64_t number)
{
    uint8_t *to = buffer_reserve(buffer, VARINT_MAX);
    if (to)
        buffer->size = (size_t)(store_varint(to, number) - buffer->data);
}

/* A varint length, then the bytes. */
static inline void buffer_put_sized(struct buffer *buffer, slice bytes)
{
    buffer_put_varint(buffer, bytes.size);
    buffer_put(buffer, bytes);
}

static inline void buffer_put_access(struct buffer *buffer, struct cellfs_access access)
{
    buffer_put_varint(buffer, access.mode);
    buffer_put_varint(buffer, access.uid);
    buffer_put_varint(buffer, access.gid);
}

/* Past the end a reader gives zeros and empty slices, and sets `failed`. */
struct reader {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct reader reader_of(slice bytes)
{
    return (struct reader){.at = bytes.data, .left = bytes.size};
}

static inline slice read_bytes(struct reader *reader, uint64_t size)
{
    if (size > reader->left) {
        *reader = (struct reader){.failed = true};
        return NO_BYTES;
    }
    slice bytes = slice_at(reader->at, size);
    if (size)
        reader->at += size;
    reader->left -= size;
    return bytes;
}

static inline uint64_t read_fixed(struct reader *reader, size_t width)
{
    slice bytes = read_bytes(reader, width);
    return bytes.size ? load_fixed(bytes.data, width) : 0;
}

static inline uint64_t read_varint(struct reader *reader)
{
    uint64_t number = 0;
    for (unsigned shift = 0; reader->left && shift < 64; shift += 7) {
        uint8_t byte = *reader->at++;
        reader->left--;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return number;
    }
    *reader = (struct reader){.failed = true};
    return 0;
}

static inline slice read_sized(struct reader *reader)
{
    return read_bytes(reader, read_varint(reader));
}

/* A count of items that each take at least a byte, so that it is safe to allocate by. */
static inline size_t read_count(struct reader *reader)
{
    uint64_t count = read_varint(reader);
    if (count <= reader->left)
        return count;
    *reader = (struct reader){.failed = true};
    return 0;
}

static inline struct cellfs_access read_access(struct reader *reader)
{
    struct cellfs_access access;
    access.mode = (uint32_t)read_varint(reader);
    access.uid = (uint32_t)read_varint(reader);
    access.gid = (uint32_t)read_varint(reader);
    return access;
}

/* A buffer used as an array of one type. */
#define buffer_items(buffer, type) ((type *)(void *)(buffer)->data)
#define buffer_count(buffer, type) ((buffer)->size / sizeof(type))
#define buffer_push(buffer, item) buffer_put(buffer, slice_at(&(item), sizeof(__typeof__(item))))
