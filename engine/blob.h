/* Blob files hold the chunks of large values, one frame each, and are only ever added to.
 *
 * A chunk is not synced when it is written. Instead the log gets a note of it, ahead of any record
 * that points to it. Syncing the log syncs the blob file first, and recovery ends the log at the
 * first note whose chunk did not reach the disk. */
#pragma once

#include "engine/files.h"

struct engine;

struct blob_writer {
    pthread_mutex_t lock; /* Held across I/O. Take it before the engine's. */
    struct file *file;
    int fd;
    uint64_t size;
    bool unsynced;
};

/* Adds the chunk's file to `keep`. */
int blob_write(struct engine *engine, slice chunk, struct file_set *keep, uint64_t *number,
               struct handle *handle, failure *err);
int blob_sync(struct engine *engine, failure *err);
void blob_writer_close(struct engine *engine); /* Does not sync. */
