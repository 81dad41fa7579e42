/* One shape of cursor for the records of a memstore or of a store file. */
#pragma once

#include "engine/base/error.h"
#include "engine/record.h"

/* How far a move goes at least, or went. */
enum step { STEP_RECORD, STEP_CELL, STEP_ROW, STEP_NEVER };

struct source;

/* A move returns 1 (on a record), 0 (the end) or -errno, so damage never reads as an end. */
struct source_ops {
    /* To the first record at or after the cell. */
    int (*seek)(struct source *source, slice row, slice qualifier, failure *err);
    /* To the first record of the last row before `row`; of the very last if `row` is empty. */
    int (*seek_before)(struct source *source, slice row, failure *err);
    int (*next)(struct source *source, enum step step, failure *err);
    void (*close)(struct source *source);
};

struct source {
    const struct source_ops *ops;
    struct record record; /* Borrowed until the next move. */
    enum step moved;      /* After `next`: whether it came to a new cell, or a new row. */
};
