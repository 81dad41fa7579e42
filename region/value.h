/* The value that the store interface hands out. */
#pragma once

#include "engine/rope.h"
#include "region/cellfs.h"

struct cellfs_value {
    refcount refs;
    struct engine *engine; /* Holds its chunks. NULL for a value that is only in memory. */
    struct rope rope;
};

int value_load(struct engine *engine, const struct record *put, struct cellfs_value **out,
               failure *err);
/* Adds the value at the end of `rope`, by reference if `engine` holds its chunks. */
int value_add_to(const struct cellfs_value *value, struct rope *rope, struct engine *engine,
                 failure *err);
/* Returns 1 if they hold the same bytes. */
int ropes_equal(const struct rope *a, const struct rope *b, struct engine *engine, failure *err);
