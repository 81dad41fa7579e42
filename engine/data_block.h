/* The blocks of a store file that hold records. docs/formats.md has the layout. */
#pragma once

#include "engine/base/buffer.h"
#include "engine/source.h"

/* Rows are found by 16-bit offsets, so no record may start past this. */
#define DATA_BLOCK_MAX ((size_t)65535)

/* Zeroed is empty. */
struct data_builder {
    struct buffer bytes;
    struct buffer row_offsets;
    struct cellfs_access usual_access;
    int64_t base_timestamp;
    int64_t last_timestamp;
    size_t row_at, row_size; /* The last key, within `bytes`. */
    size_t qualifier_at, qualifier_size;
};

/* `step` is how far the record is from the one before it. */
void data_builder_add(struct data_builder *builder, const struct record *record, enum step step);
slice data_builder_last_row(const struct data_builder *builder);
slice data_builder_last_qualifier(const struct data_builder *builder);
/* Completes `bytes`. `onward` is how far the next block's first record is from this one's last. */
void data_builder_finish(struct data_builder *builder, enum step onward);
void data_builder_clear(struct data_builder *builder);
void data_builder_free(struct data_builder *builder);

/* A place between keys. STEP_RECORD: before the cell. STEP_CELL: after it. STEP_ROW: after the
 * whole row. STEP_NEVER: after everything. */
struct target {
    slice row;
    slice qualifier;
    enum step past;
};

static inline bool target_follows(const struct target *target, slice row, slice qualifier)
{
    int order = target->past == STEP_NEVER ? -1 : slice_compare(row, target->row);
    if (order || target->past == STEP_ROW)
        return order <= 0;
    order = slice_compare(qualifier, target->qualifier);
    return order < 0 || (order == 0 && target->past == STEP_CELL);
}

/* Borrows its block. Moves set source->record and ->moved, and return 1, 0 past the block's last
 * record, or -1 if the block is malformed. */
struct data_reader {
    const uint8_t *data;
    const uint8_t *row_offsets;
    size_t rows;
    size_t records_size;
    struct cellfs_access usual_access;
    int64_t base_timestamp;
    enum step onward;

    size_t row;
    struct reader rest_of_row;
    int64_t last_timestamp;
};

bool data_reader_open(struct data_reader *reader, slice block);
int data_reader_enter_row(struct data_reader *reader, size_t row, struct source *source);
int data_reader_next(struct data_reader *reader, enum step step, struct source *source);
int data_reader_seek(struct data_reader *reader, const struct target *target,
                     struct source *source);
/* The number of its rows that sort before `row`. */
size_t data_reader_rows_before(const struct data_reader *reader, slice row);
