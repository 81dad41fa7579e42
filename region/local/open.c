#include "region/local/open.h"

#include "engine/manifest.h"
#include "region/local/draft.h"

#include <stdlib.h>

static void store_free(struct store *store)
{
    store->env.executor->release(store->env.executor, &store->retrier);
    if (store->owns_io)
        store->env.io->destroy(store->env.io);
    buffer_free(&store->free_slots);
    free(store);
}

static int close_store(struct cellfs *public, failure *err)
{
    struct store *store = store_of(public);
    store->env.executor->stop(store->env.executor, &store->retrier);
    engine_stop(store->engine);
    drafts_forget_abandoned(store);
    while (store->tables) {
        struct table *table = store->tables;
        HASH_DEL(store->tables, table);
        table_unref(table);
    }
    int rc = engine_close(store->engine, err);
    store_free(store);
    return rc;
}

static int sync_store(struct cellfs *store, failure *err)
{
    return engine_sync(store_of(store)->engine, err);
}

static int measure_usage(struct cellfs *store, struct cellfs_usage *usage, failure *err)
{
    struct engine_usage engine = engine_usage(store_of(store)->engine);
    *usage = (struct cellfs_usage){.memstore_bytes = engine.memstore_bytes,
                                   .cache_bytes = engine.cache_bytes,
                                   .log_bytes = engine.log_bytes,
                                   .flushes = engine.flushes,
                                   .compactions = engine.compactions,
                                   .stalls = engine.stalls};
    struct io *io = store_of(store)->env.io;
    int rc = io->space(io, &usage->disk_total_bytes, &usage->disk_free_bytes);
    return rc < 0 ? error_system(err, -rc, "cannot measure the disk") : 0;
}

static void close_table(struct cellfs_table *table)
{
    table_unref(table_of(table));
}

static const struct cellfs_schema *get_schema(struct cellfs_table *table)
{
    return &table_schema(table_of(table))->public;
}

static const struct backend backend = {
    .close = close_store,
    .sync = sync_store,
    .usage = measure_usage,
    .list = local_list,
    .namespace_exists = local_namespace_exists,
    .namespace_create = local_namespace_create,
    .namespace_drop = local_namespace_drop,
    .table_create = local_table_create,
    .table_open = local_table_open,
    .table_pin = local_table_pin,
    .table_drop = local_table_drop,
    .table_close = close_table,
    .schema_get = get_schema,
    .schema_declare = local_schema_declare,
    .schema_withdraw = local_schema_withdraw,
    .get = local_get,
    .scanner_open = local_scanner_open,
    .scanner_next = local_scanner_next,
    .scanner_value = local_scanner_value,
    .scanner_close = local_scanner_close,
    .write = local_write,
    .delete_version = local_delete_version,
    .append = local_append,
    .increment = local_increment,
    .set_time = local_set_time,
    .set_access = local_set_access,
    .arrive = local_arrive,
    .move = local_move,
    .move_row = local_move_row,
    .probe = local_probe,
    .keep = local_keep,
    .unkeep = local_unkeep,
    .draft_open = local_draft_open,
    .draft_write = local_draft_write,
    .draft_resize = local_draft_resize,
    .draft_read = local_draft_read,
    .draft_status = local_draft_status,
    .draft_set_time = local_draft_set_time,
    .draft_set_access = local_draft_set_access,
    .draft_refresh = local_draft_refresh,
    .draft_follow = local_draft_follow,
    .draft_stage = local_draft_stage,
    .draft_publish = local_draft_publish,
    .draft_cancel = local_draft_cancel,
    .draft_close = local_draft_close,
    .ingest_open = local_ingest_open,
    .ingest_add = local_ingest_add,
    .ingest_commit = local_ingest_commit,
    .ingest_close = local_ingest_close,
    .flush = local_flush,
    .compact = local_compact,
    .split = local_split,
    .regions = local_regions,
};

static int is_foreign(void *context, const char *name)
{
    (void)context;
    return strcmp(name, "lost+found") != 0 && strcmp(name, MANIFEST_DRAFT_NAME) != 0;
}

static int open_engine(struct store *store, const struct cellfs_options *options, failure *err)
{
    struct io *io = store->env.io;
    int rc = io->lock(io);
    if (rc == -EWOULDBLOCK)
        return error_set(err, EBUSY, "the store is in use");
    int occupied = rc < 0 ? rc : io->list(io, is_foreign, NULL);
    if (occupied < 0)
        return error_system(err, -occupied, "cannot use the directory");
    struct engine_options engine = {
        .env = store->env,
        .memory_bytes = options->memory_bytes ? options->memory_bytes : CELLFS_MEMORY_DEFAULT,
        .create = options->create && !occupied,
        .reshape = regions_reshape,
        .reshape_context = store,
    };
    rc = engine_open(&engine, &store->engine, err);
    if (rc == -ENOENT && occupied && options->create)
        return error_set(err, ENOTEMPTY, "this is not a cellfs store, and it is not empty");
    return rc == -ENOENT ? error_set(err, ENOENT, "this is not a cellfs store") : rc;
}

int local_open_in(const struct env *env, const struct cellfs_options *options, struct cellfs **out,
                  failure *err)
{
    struct store *store = malloc(sizeof *store);
    if (!store)
        return error_memory(err);
    *store = (struct store){
        .public = {.backend = &backend, .watch_lock = PTHREAD_RWLOCK_INITIALIZER},
        .env = *env,
        .catalog_lock = PTHREAD_MUTEX_INITIALIZER,
        .tables_lock = PTHREAD_MUTEX_INITIALIZER,
        .drafts_lock = PTHREAD_MUTEX_INITIALIZER,
        .retrier = {.name = "drafts", .step = drafts_retry, .context = store},
    };
    if (open_engine(store, options, err) < 0) {
        store_free(store);
        return error_result(err);
    }
    if (catalog_create(store, err) < 0 ||
        env->executor->start(env->executor, &store->retrier, err) < 0 ||
        drafts_recover(store, err) < 0 || engine_start(store->engine, err) < 0) {
        failure ignored;
        close_store(&store->public, &ignored);
        return error_result(err);
    }
    *out = &store->public;
    return 0;
}

int local_open(const char *path, const struct cellfs_options *options, struct cellfs **out,
               failure *err)
{
    struct env env = {.clock = system_clock(),
                      .executor = thread_executor(),
                      .report = options->report,
                      .report_context = options->report_context};
    if (options->create && io_make_directory(path, 0700, err) < 0)
        return error_result(err);
    if (io_open_directory(path, &env.io, err) < 0)
        return error_prefix(err, "%s", path);
    if (local_open_in(&env, options, out, err) < 0) {
        env.io->destroy(env.io);
        return error_prefix(err, "%s", path);
    }
    store_of(*out)->owns_io = true;
    return 0;
}
