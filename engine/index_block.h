/* The blocks of a store file that point to others, by the last key of each. They can carry a bloom
 * filter of all keys under them. docs/formats.md has the layout. */
#pragma once

#include "engine/data_block.h"
#include "engine/files.h"

struct index_entry {
    slice row;
    slice qualifier;
    struct handle handle;
};

/* What filters know keys by. */
static inline uint64_t filter_row_hash(slice row)
{
    return slice_hash(row, 0);
}

static inline uint64_t filter_cell_hash(uint64_t row_hash, slice qualifier)
{
    return slice_hash(qualifier, row_hash);
}

static inline uint64_t filter_row_marker_hash(uint64_t row_hash)
{
    return ~row_hash;
}

/* Zeroed is empty. */
struct index_builder {
    struct buffer bytes;
    struct buffer entry_offsets;
    struct buffer hashes; /* uint64_t */
};

void index_builder_add(struct index_builder *builder, const struct index_entry *entry);
size_t index_builder_count(const struct index_builder *builder);
void index_builder_finish(struct index_builder *builder); /* Completes `bytes`. */
void index_builder_clear(struct index_builder *builder);
void index_builder_free(struct index_builder *builder);

/* Borrows its block. */
struct index {
    slice entries;
    const uint8_t *entry_offsets;
    const uint8_t *filter;
    size_t count;
    size_t filter_lines;
};

bool index_open(struct index *index, slice block); /* False if it is malformed. */
struct index_entry index_entry(const struct index *index, size_t at);
/* The first entry whose block has something past the target, or `count`. */
size_t index_find(const struct index *index, const struct target *target);
bool index_may_hold(const struct index *index, uint64_t hash);
