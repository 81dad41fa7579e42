/* Group commit. Whoever gets sync_lock syncs all that has been written, so those who queued
 * behind it mostly find their work done. Writers go on meanwhile. */
#include "engine/base/stall.h"
#include "engine/internal.h"

int sync_directory(struct engine *engine, failure *err)
{
    int rc = engine->env.io->sync_directory(engine->env.io);
    if (rc == 0)
        return 0;
    error_format_errno(err, -rc, "cannot sync the store's directory");
    return engine_fail(engine, err);
}

/* Only the holder of sync_lock closes or removes segments, so those up to `last` stay put. */
static int sync_files(struct engine *engine, struct segment *first, struct segment *last,
                      bool last_is_current, failure *err)
{
    struct io *io = engine->env.io;
    if (blob_sync(engine, err) < 0)
        return error_result(err);
    for (struct segment *segment = first; segment;
         segment = segment == last ? NULL : segment->next) {
        int rc = segment->fd < 0 ? 0 : io->sync(io, segment->fd);
        if (rc < 0) {
            error_format_errno(err, -rc, "cannot sync %s",
                               file_name(FILE_LOG, segment->number).text);
            return engine_fail(engine, err);
        }
        if (segment != last || !last_is_current)
            segment_close(segment, io);
    }
    return atomic_exchange(&engine->directory_unsynced, false) ? sync_directory(engine, err) : 0;
}

int sync_up_to(struct engine *engine, uint64_t wanted, failure *err)
{
    stall_lock(&engine->sync_lock);
    pthread_mutex_lock(&engine->lock);
    int rc = 0;
    if (engine->synced < wanted && engine->fatal.code) {
        rc = error_copy(err, &engine->fatal);
    } else if (engine->synced < wanted) {
        uint64_t reached = engine->sequence;
        struct segment *first = engine->log.segments;
        struct segment *last = first ? first->prev : NULL;
        bool last_is_current = engine->log.current != NULL;
        pthread_mutex_unlock(&engine->lock);
        rc = sync_files(engine, first, last, last_is_current, err);
        pthread_mutex_lock(&engine->lock);
        if (rc == 0)
            engine->synced = reached;
    }
    pthread_mutex_unlock(&engine->lock);
    pthread_mutex_unlock(&engine->sync_lock);
    return rc;
}

int engine_sync(struct engine *engine, failure *err)
{
    stall_lock(&engine->lock);
    uint64_t wanted = engine->last_change;
    pthread_mutex_unlock(&engine->lock);
    return sync_up_to(engine, wanted, err);
}

int64_t sync_step(void *context)
{
    struct engine *engine = context;
    pthread_mutex_lock(&engine->lock);
    engine->sync_scheduled = false;
    pthread_mutex_unlock(&engine->lock);
    failure reported;
    if (engine_sync(engine, &reported) == 0)
        engine_vouch(engine);
    return TASK_IDLE;
}
