/* The storage engine: keyspaces of versioned cells, under one log, manifest and memory budget.
 * Any thread may call. Write with a batch (batch.h), read with a view and a cursor (cursor.h). */
#pragma once

#include "engine/batch.h"
#include "engine/cursor.h"
#include "engine/rope.h"
#include "engine/storefile_writer.h"

#define BATCH_BYTES_MAX (64 * MIB)
#define ALL_KEYSPACES 0

struct engine;

struct engine_options {
    struct env env; /* Its directory must be locked. */
    size_t memory_bytes;
    bool create; /* If there is no manifest. */
    /* Called between compactions whenever the files have changed: the moment to split. */
    void (*reshape)(void *context);
    void *reshape_context;
};

/* Recovers what the log holds. ENOENT if there is no manifest. No background work runs yet. */
int engine_open(const struct engine_options *options, struct engine **out, failure *err);
int engine_start(struct engine *engine, failure *err);
/* Ends background work, and with it the calls of `reshape`. */
void engine_stop(struct engine *engine);
/* Syncs, and flushes if it can, so that no log is left. Frees the engine even if it fails. */
int engine_close(struct engine *engine, failure *err);

/* All or nothing. On return it is visible and survives the process; it is synced within a second.
 * It waits while flushes or compactions are too far behind. ENOENT if a keyspace is missing. */
int engine_write(struct engine *engine, struct batch *batch, failure *err);
/* Makes all earlier writes durable. Callers share one sync. After a failure, all writes fail. */
int engine_sync(struct engine *engine, failure *err);

/* The clock of TTLs and plain puts. It stands still rather than go back by less than an hour. */
int64_t engine_now(struct engine *engine);
/* An id that no keyspace has had. */
uint64_t engine_new_keyspace(struct engine *engine);
/* For a storefile_writer. */
struct files *engine_files(struct engine *engine);
/* Adds OP_INGEST for a finished file, which the caller holds until the batch is written. */
int engine_add_ingest(struct engine *engine, struct batch *batch, uint64_t keyspace,
                      const struct storefile *storefile, slice first_row, slice last_row,
                      failure *err);

/* What these three do is durable from the next checkpoint, which follows soon by itself. */
int engine_flush(struct engine *engine, uint64_t keyspace, failure *err);
/* Rewrites each stack's files as one, without markers or hidden versions. */
int engine_compact(struct engine *engine, uint64_t keyspace, failure *err);
/* Makes `row` the start of a stack in each keyspace, in one step. */
int engine_split(struct engine *engine, const uint64_t *keyspaces, size_t count, slice row,
                 failure *err);
int engine_checkpoint(struct engine *engine, failure *err);

/* The bytes of a stack's files, and the row in the middle of the largest. These may read. */
int stack_measure(const struct stack *stack, uint64_t *bytes, failure *err);
int stack_middle_row(const struct stack *stack, struct buffer *row, failure *err);

struct engine_usage {
    uint64_t memstore_bytes, cache_bytes, log_bytes;
    uint64_t flushes, compactions, stalls;
};

struct engine_usage engine_usage(struct engine *engine);
