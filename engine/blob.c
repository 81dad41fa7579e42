#include "engine/blob.h"

#include "engine/base/stall.h"
#include "engine/internal.h"

#define BLOB_FILE_BYTES (64 * MIB)

static int sync_locked(struct engine *engine, failure *err)
{
    struct blob_writer *writer = &engine->blobs;
    struct io *io = engine->env.io;
    if (!writer->unsynced)
        return 0;
    if (engine_check(engine, err) < 0)
        return error_result(err);
    int rc = io->sync(io, writer->fd);
    if (rc < 0) {
        error_format_errno(err, -rc, "cannot sync");
        file_blame(writer->file, err);
        return engine_fail(engine, err);
    }
    writer->unsynced = false;
    return 0;
}

int blob_sync(struct engine *engine, failure *err)
{
    stall_lock(&engine->blobs.lock);
    int rc = sync_locked(engine, err);
    pthread_mutex_unlock(&engine->blobs.lock);
    return rc;
}

void blob_writer_close(struct engine *engine)
{
    struct blob_writer *writer = &engine->blobs;
    if (!writer->file)
        return;
    engine->env.io->close(engine->env.io, writer->fd);
    file_unref(writer->file);
    writer->file = NULL;
    writer->unsynced = false;
}

static int append_locked(struct engine *engine, slice chunk, struct file_set *keep,
                         uint64_t *number, struct handle *handle, failure *err)
{
    struct blob_writer *writer = &engine->blobs;
    if (writer->file && writer->size >= BLOB_FILE_BYTES) {
        if (sync_locked(engine, err) < 0)
            return error_result(err);
        blob_writer_close(engine);
    }
    if (!writer->file) {
        if (files_create(engine->files, FILE_BLOB, &writer->file, &writer->fd, err) < 0)
            return error_result(err);
        writer->size = HEADER_SIZE;
        engine->directory_unsynced = true;
    }
    *number = file_number(writer->file);
    if (file_set_add(keep, engine->files, *number, err) < 0)
        return error_result(err);

    struct buffer frame = {0};
    frame_put(&frame, chunk, true, place_seed(*number, writer->size));
    *handle = (struct handle){writer->size, frame.size};
    struct io *io = engine->env.io;
    int rc = frame.failed ? -ENOMEM : io->write(io, writer->fd, buffer_slice(&frame), writer->size);
    buffer_free(&frame);
    if (rc < 0) {
        error_format_errno(err, -rc, "cannot write");
        return file_blame(writer->file, err);
    }
    writer->size += handle->size;
    writer->unsynced = true;
    return 0;
}

int blob_write(struct engine *engine, slice chunk, struct file_set *keep, uint64_t *number,
               struct handle *handle, failure *err)
{
    stall_announce();
    pthread_mutex_lock(&engine->blobs.lock);
    int rc = append_locked(engine, chunk, keep, number, handle, err);
    pthread_mutex_unlock(&engine->blobs.lock);
    if (rc < 0)
        return rc;
    struct batch batch;
    batch_init(&batch);
    batch_add(&batch, &(struct op){.kind = OP_CHUNK, .chunk = {*number, *handle}});
    rc = engine_write(engine, &batch, err);
    batch_free(&batch);
    return rc;
}
