#include "engine/index_block.h"

/* All bits of a key lie in one cache line. About 1% of absent keys pass. */
enum { LINE_BYTES = 64, BITS_PER_KEY = 10, PROBES = 6, TRAILER_SIZE = 8 };

static size_t line_offset(uint64_t hash, size_t lines)
{
    return ((hash >> 32) * lines >> 32) * LINE_BYTES;
}

static unsigned next_bit(uint32_t *state)
{
    *state *= 0x9E3779B9U;
    return *state >> 23;
}

void index_builder_add(struct index_builder *builder, const struct index_entry *entry)
{
    buffer_put_fixed(&builder->entry_offsets, builder->bytes.size, 4);
    buffer_put_sized(&builder->bytes, entry->row);
    buffer_put_sized(&builder->bytes, entry->qualifier);
    buffer_put_varint(&builder->bytes, entry->handle.offset);
    buffer_put_varint(&builder->bytes, entry->handle.size);
}

size_t index_builder_count(const struct index_builder *builder)
{
    return builder->entry_offsets.size / 4;
}

void index_builder_finish(struct index_builder *builder)
{
    struct buffer *bytes = &builder->bytes;
    size_t keys = buffer_count(&builder->hashes, uint64_t);
    size_t lines = howmany(keys * BITS_PER_KEY, (size_t)LINE_BYTES * 8);
    uint8_t *filter = buffer_reserve(bytes, lines * LINE_BYTES);
    if (!filter)
        return;
    memset(filter, 0, lines * LINE_BYTES);
    for (size_t i = 0; i < keys; i++) {
        uint64_t hash = buffer_items(&builder->hashes, uint64_t)[i];
        uint8_t *line = filter + line_offset(hash, lines);
        uint32_t state = (uint32_t)hash;
        for (int probe = 0; probe < PROBES; probe++) {
            unsigned bit = next_bit(&state);
            line[bit / 8] |= (uint8_t)(1U << bit % 8);
        }
    }
    bytes->size += lines * LINE_BYTES;
    buffer_put(bytes, buffer_slice(&builder->entry_offsets));
    buffer_put_fixed(bytes, lines, 4);
    buffer_put_fixed(bytes, index_builder_count(builder), 4);
    bytes->failed |= builder->entry_offsets.failed || builder->hashes.failed;
}

void index_builder_clear(struct index_builder *builder)
{
    buffer_clear(&builder->bytes);
    buffer_clear(&builder->entry_offsets);
    buffer_clear(&builder->hashes);
}

void index_builder_free(struct index_builder *builder)
{
    buffer_free(&builder->bytes);
    buffer_free(&builder->entry_offsets);
    buffer_free(&builder->hashes);
}

bool index_open(struct index *index, slice block)
{
    if (block.size < TRAILER_SIZE)
        return false;
    size_t body_size = block.size - TRAILER_SIZE;
    index->filter_lines = load_fixed(block.data + body_size, 4);
    index->count = load_fixed(block.data + body_size + 4, 4);
    size_t after_entries = index->filter_lines * LINE_BYTES + index->count * 4;
    if (!index->count || after_entries > body_size)
        return false;
    index->entries = slice_at(block.data, body_size - after_entries);
    index->filter = block.data + index->entries.size;
    index->entry_offsets = index->filter + index->filter_lines * LINE_BYTES;
    return true;
}

static struct reader entry_bytes(const struct index *index, size_t at)
{
    return reader_of(slice_from(index->entries, load_fixed(index->entry_offsets + 4 * at, 4)));
}

struct index_entry index_entry(const struct index *index, size_t at)
{
    struct reader in = entry_bytes(index, at);
    struct index_entry entry;
    entry.row = read_sized(&in);
    entry.qualifier = read_sized(&in);
    entry.handle.offset = read_varint(&in);
    entry.handle.size = read_varint(&in);
    return entry;
}

size_t index_find(const struct index *index, const struct target *target)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = (low + high) / 2;
        struct reader in = entry_bytes(index, middle);
        slice row = read_sized(&in);
        if (target_follows(target, row, read_sized(&in)))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool index_may_hold(const struct index *index, uint64_t hash)
{
    if (!index->filter_lines)
        return true;
    const uint8_t *line = index->filter + line_offset(hash, index->filter_lines);
    uint32_t state = (uint32_t)hash;
    for (int probe = 0; probe < PROBES; probe++) {
        unsigned bit = next_bit(&state);
        if (!(line[bit / 8] >> bit % 8 & 1))
            return false;
    }
    return true;
}
