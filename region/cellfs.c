/* The store interface, once for all back ends: check the arguments, call, feed the watcher. */
#include "region/backend.h"
#include "region/local/open.h"
#include "region/model/check.h"

static const struct backend *backend_of(const struct cellfs_table *table)
{
    return table->store->backend;
}

/* These pass on the result of a call, and tell the watcher unless it failed. */
static int tell(int rc, struct cellfs *store, const struct cellfs_change *change)
{
    if (rc < 0 || !store->changed)
        return rc;
    pthread_rwlock_rdlock(&store->watch_lock);
    if (store->changed)
        store->changed(store->watch_context, change);
    pthread_rwlock_unlock(&store->watch_lock);
    return rc;
}

static int tell_of(int rc, struct cellfs_table *table, enum cellfs_extent extent, cell_key key)
{
    return tell(rc, table->store, &(struct cellfs_change){extent, table->space, table->name, key});
}

static int tell_table(int rc, struct cellfs_table *table)
{
    return tell_of(rc, table, CELLFS_CHANGED_TABLE, (cell_key){0});
}

static int tell_row(int rc, struct cellfs_table *table, slice row)
{
    return tell_of(rc, table, CELLFS_CHANGED_ROW, (cell_key){.row = row});
}

static int tell_cell(int rc, struct cellfs_table *table, const cell_key *key)
{
    return tell_of(rc, table, CELLFS_CHANGED_CELL, *key);
}

/* For a call that returns 0 if it found nothing to change. */
static int tell_cell_if_found(int rc, struct cellfs_table *table, const cell_key *key)
{
    return rc ? tell_cell(rc, table, key) : 0;
}

void cellfs_watch(struct cellfs *store,
                  void (*changed)(void *context, const struct cellfs_change *change), void *context)
{
    pthread_rwlock_wrlock(&store->watch_lock);
    store->watch_context = context;
    store->changed = changed;
    pthread_rwlock_unlock(&store->watch_lock);
}

int cellfs_open(const char *address, const struct cellfs_options *options, struct cellfs **out,
                failure *err)
{
    if (options->memory_bytes && options->memory_bytes < CELLFS_MEMORY_MIN)
        return error_set(err, EINVAL, "a store needs at least %zu MiB of memory",
                         CELLFS_MEMORY_MIN / MIB);
    return local_open(address, options, out, err);
}

int cellfs_close(struct cellfs *store, failure *err)
{
    return store ? store->backend->close(store, err) : 0;
}

int cellfs_sync(struct cellfs *store, failure *err)
{
    return store->backend->sync(store, err);
}

int cellfs_usage(struct cellfs *store, struct cellfs_usage *usage, failure *err)
{
    return store->backend->usage(store, usage, err);
}

int cellfs_list(struct cellfs *store, const char *space, const char *from,
                int (*visit)(void *context, const char *name), void *context, failure *err)
{
    return store->backend->list(store, space, from, visit, context, err);
}

int cellfs_namespace_exists(struct cellfs *store, const char *space, failure *err)
{
    return store->backend->namespace_exists(store, space, err);
}

int cellfs_namespace_create(struct cellfs *store, const char *space, failure *err)
{
    if (check_namespace(space, err) < 0)
        return error_result(err);
    return tell(store->backend->namespace_create(store, space, err), store,
                &(struct cellfs_change){.extent = CELLFS_CHANGED_NAMESPACE, .space = space});
}

int cellfs_namespace_drop(struct cellfs *store, const char *space, failure *err)
{
    return tell(store->backend->namespace_drop(store, space, err), store,
                &(struct cellfs_change){.extent = CELLFS_CHANGED_NAMESPACE, .space = space});
}

int cellfs_table_create(struct cellfs *store, const char *space, const char *name, slice schema,
                        failure *err)
{
    if (check_name("table", name, err) < 0)
        return error_result(err);
    struct cellfs_change change = {.extent = CELLFS_CHANGED_TABLE, .space = space, .table = name};
    return tell(store->backend->table_create(store, space, name, schema, err), store, &change);
}

int cellfs_table_open(struct cellfs *store, const char *space, const char *name,
                      struct cellfs_table **out, failure *err)
{
    return store->backend->table_open(store, space, name, out, err);
}

int cellfs_table_pin(struct cellfs_table *table, struct cellfs_table **out, failure *err)
{
    return backend_of(table)->table_pin(table, out, err);
}

int cellfs_table_drop(struct cellfs_table *table, bool only_if_empty, failure *err)
{
    return tell_table(backend_of(table)->table_drop(table, only_if_empty, err), table);
}

void cellfs_table_close(struct cellfs_table *table)
{
    if (table)
        backend_of(table)->table_close(table);
}

const struct cellfs_schema *cellfs_schema_get(struct cellfs_table *table)
{
    return backend_of(table)->schema_get(table);
}

int cellfs_schema_declare(struct cellfs_table *table, slice text, int64_t mtime_ms,
                          const struct cellfs_access *access, failure *err)
{
    if (check_timestamp(mtime_ms, err) < 0 || (access && check_access(*access, err) < 0))
        return error_result(err);
    return tell_table(backend_of(table)->schema_declare(table, text, mtime_ms, access, err), table);
}

int cellfs_schema_withdraw(struct cellfs_table *table, failure *err)
{
    return tell_table(backend_of(table)->schema_withdraw(table, err), table);
}

int cellfs_get(struct cellfs_table *table, const cell_key *key, int64_t timestamp,
               struct cellfs_version *version, struct cellfs_value **value, failure *err)
{
    if (check_version(key, timestamp, err) < 0)
        return error_result(err);
    return backend_of(table)->get(table, key, timestamp, version, value, err);
}

int cellfs_scanner_open(struct cellfs_table *table, const struct cellfs_scan *scan,
                        struct cellfs_scanner **out, failure *err)
{
    if (check_scan(scan, err) < 0)
        return error_result(err);
    return backend_of(table)->scanner_open(table, scan, out, err);
}

int cellfs_scanner_next(struct cellfs_scanner *scanner, const struct cellfs_cell **cell,
                        failure *err)
{
    return backend_of(scanner->table)->scanner_next(scanner, cell, err);
}

int cellfs_scanner_value(struct cellfs_scanner *scanner, struct cellfs_value **value, failure *err)
{
    return backend_of(scanner->table)->scanner_value(scanner, value, err);
}

void cellfs_scanner_close(struct cellfs_scanner *scanner)
{
    if (scanner)
        backend_of(scanner->table)->scanner_close(scanner);
}

int cellfs_write(struct cellfs_table *table, const struct cellfs_mutation *mutations, size_t count,
                 const struct cellfs_condition *condition, failure *err)
{
    for (size_t i = 0; i < count; i++)
        if (check_mutation(&mutations[i], err) < 0)
            return error_result(err);
    if (condition && check_version(&condition->key, CELLFS_NEWEST, err) < 0)
        return error_result(err);
    int rc = backend_of(table)->write(table, mutations, count, condition, err);
    for (size_t i = 0; rc > 0 && i < count && table->store->changed; i++) {
        bool one_cell = mutations[i].action <= CELLFS_DELETE_CELL;
        tell_of(rc, table, one_cell ? CELLFS_CHANGED_CELL : CELLFS_CHANGED_ROW, mutations[i].key);
    }
    return rc;
}

int cellfs_delete_version(struct cellfs_table *table, const cell_key *key, int64_t timestamp,
                          failure *err)
{
    if (check_version(key, timestamp, err) < 0)
        return error_result(err);
    return tell_cell_if_found(backend_of(table)->delete_version(table, key, timestamp, err), table,
                              key);
}

int cellfs_append(struct cellfs_table *table, const cell_key *key, slice bytes, failure *err)
{
    if (check_version(key, CELLFS_NEWEST, err) < 0 || check_value_size(bytes.size, err) < 0)
        return error_result(err);
    return tell_cell(backend_of(table)->append(table, key, bytes, err), table, key);
}

int cellfs_increment(struct cellfs_table *table, const cell_key *key, int64_t step, int64_t *result,
                     failure *err)
{
    if (check_version(key, CELLFS_NEWEST, err) < 0)
        return error_result(err);
    return tell_cell(backend_of(table)->increment(table, key, step, result, err), table, key);
}

int cellfs_set_time(struct cellfs_table *table, const cell_key *key, int64_t timestamp,
                    int64_t mtime_ms, struct cellfs_version *version, failure *err)
{
    if (check_version(key, timestamp, err) < 0 || check_timestamp(mtime_ms, err) < 0)
        return error_result(err);
    return tell_cell_if_found(
        backend_of(table)->set_time(table, key, timestamp, mtime_ms, version, err), table, key);
}

int cellfs_set_access(struct cellfs_table *table, const cell_key *key, int64_t timestamp,
                      struct cellfs_access access, struct cellfs_version *version, failure *err)
{
    if (check_version(key, timestamp, err) < 0 || check_access(access, err) < 0)
        return error_result(err);
    return tell_cell_if_found(
        backend_of(table)->set_access(table, key, timestamp, access, version, err), table, key);
}

int cellfs_arrive(const struct cellfs_arrival *to, const struct cellfs_value *value,
                  struct cellfs_version *version, failure *err)
{
    if (check_arrival(to, err) < 0 || check_value_size(cellfs_value_size(value), err) < 0)
        return error_result(err);
    return tell_cell(backend_of(to->table)->arrive(to, value, version, err), to->table, &to->key);
}

int cellfs_move(struct cellfs_table *table, const cell_key *key, int64_t timestamp,
                const struct cellfs_arrival *to, struct cellfs_version *version, failure *err)
{
    if (check_version(key, timestamp, err) < 0 || check_arrival(to, err) < 0)
        return error_result(err);
    if (table->store != to->table->store)
        return error_plain(err, EXDEV);
    int rc = backend_of(table)->move(table, key, timestamp, to, version, err);
    return tell_cell(tell_cell(rc, table, key), to->table, &to->key);
}

int cellfs_move_row(struct cellfs_table *table, slice from, slice to, failure *err)
{
    if (check_row(from, err) < 0 || check_row(to, err) < 0)
        return error_result(err);
    int rc = backend_of(table)->move_row(table, from, to, err);
    return tell_row(tell_row(rc, table, from), table, to);
}

int cellfs_probe(struct cellfs_table *table, slice row, const char *family, failure *err)
{
    if (check_row(row, err) < 0)
        return error_result(err);
    return backend_of(table)->probe(table, row, family, err);
}

int cellfs_keep(struct cellfs_table *table, slice row, const char *family, failure *err)
{
    if (check_row(row, err) < 0)
        return error_result(err);
    return tell_row(backend_of(table)->keep(table, row, family, err), table, row);
}

int cellfs_unkeep(struct cellfs_table *table, slice row, const char *family, failure *err)
{
    if (check_row(row, err) < 0)
        return error_result(err);
    return tell_row(backend_of(table)->unkeep(table, row, family, err), table, row);
}

int cellfs_draft_open(struct cellfs_table *table, const struct cellfs_draft_start *start,
                      struct cellfs_draft **out, failure *err)
{
    if ((start->key && check_version(start->key, start->timestamp, err) < 0) ||
        check_access(start->version.access, err) < 0)
        return error_result(err);
    return backend_of(table)->draft_open(table, start, out, err);
}

int cellfs_draft_write(struct cellfs_draft *draft, slice bytes, uint64_t offset, failure *err)
{
    return backend_of(draft->table)->draft_write(draft, bytes, offset, err);
}

int cellfs_draft_resize(struct cellfs_draft *draft, uint64_t size, failure *err)
{
    return backend_of(draft->table)->draft_resize(draft, size, err);
}

int64_t cellfs_draft_read(struct cellfs_draft *draft, void *to, size_t size, uint64_t offset,
                          failure *err)
{
    return backend_of(draft->table)->draft_read(draft, to, size, offset, err);
}

struct cellfs_draft_status cellfs_draft_status(const struct cellfs_draft *draft)
{
    return backend_of(draft->table)->draft_status(draft);
}

void cellfs_draft_set_time(struct cellfs_draft *draft, int64_t mtime_ms)
{
    backend_of(draft->table)
        ->draft_set_time(draft, MIN(MAX(mtime_ms, CELLFS_NEWEST), CELLFS_TIMESTAMP_MAX));
}

void cellfs_draft_set_access(struct cellfs_draft *draft, struct cellfs_access access)
{
    access.mode &= PERMISSION_BITS;
    backend_of(draft->table)->draft_set_access(draft, access);
}

int cellfs_draft_refresh(struct cellfs_draft *draft, failure *err)
{
    return backend_of(draft->table)->draft_refresh(draft, err);
}

int cellfs_draft_follow(struct cellfs_draft *draft, const struct cellfs_arrival *to,
                        int64_t own_timestamp, failure *err)
{
    if (check_version(&to->key, to->timestamp, err) < 0)
        return error_result(err);
    return backend_of(draft->table)->draft_follow(draft, to, own_timestamp, err);
}

int cellfs_draft_stage(struct cellfs_draft *draft, failure *err)
{
    return backend_of(draft->table)->draft_stage(draft, err);
}

int cellfs_draft_publish(struct cellfs_draft *draft, struct cellfs_version *version, failure *err)
{
    int rc = backend_of(draft->table)->draft_publish(draft, version, err);
    if (rc <= 0)
        return rc;
    return draft->key.family ? tell_cell(rc, draft->table, &draft->key)
                             : tell_table(rc, draft->table);
}

int cellfs_draft_cancel(struct cellfs_draft *draft, failure *err)
{
    return backend_of(draft->table)->draft_cancel(draft, err);
}

void cellfs_draft_close(struct cellfs_draft *draft)
{
    if (draft)
        backend_of(draft->table)->draft_close(draft);
}

int cellfs_ingest_open(struct cellfs_table *table, struct cellfs_ingest **out, failure *err)
{
    return backend_of(table)->ingest_open(table, out, err);
}

int cellfs_ingest_add(struct cellfs_ingest *ingest, const struct cellfs_mutation *put, failure *err)
{
    if (check_mutation(put, err) < 0)
        return error_result(err);
    if (put->action != CELLFS_PUT || put->timestamp == CELLFS_NEWEST)
        return error_set(err, EINVAL, "an ingest takes only puts with a timestamp");
    return backend_of(ingest->table)->ingest_add(ingest, put, err);
}

int cellfs_ingest_commit(struct cellfs_ingest *ingest, failure *err)
{
    return tell_table(backend_of(ingest->table)->ingest_commit(ingest, err), ingest->table);
}

void cellfs_ingest_close(struct cellfs_ingest *ingest)
{
    if (ingest)
        backend_of(ingest->table)->ingest_close(ingest);
}

int cellfs_flush(struct cellfs_table *table, failure *err)
{
    return backend_of(table)->flush(table, err);
}

int cellfs_compact(struct cellfs_table *table, failure *err)
{
    return backend_of(table)->compact(table, err);
}

int cellfs_split(struct cellfs_table *table, slice row, failure *err)
{
    return check_row(row, err) < 0 ? error_result(err) : backend_of(table)->split(table, row, err);
}

int cellfs_regions(struct cellfs_table *table,
                   int (*visit)(void *context, const struct cellfs_region *region), void *context,
                   failure *err)
{
    return backend_of(table)->regions(table, visit, context, err);
}
