#include "region/local/bulk.h"
#include "region/local/edit.h"

#include <stdlib.h>

struct ingest {
    struct cellfs_ingest public;
    struct schema *schema;
    struct buffer bulks; /* struct bulk, one for each family that has had a put */
    failure spoiled;     /* Unless its code is 0, it takes no more. */
};

static struct ingest *ingest_of(struct cellfs_ingest *ingest)
{
    return CONTAINER_OF(ingest, struct ingest, public);
}

int local_ingest_open(struct cellfs_table *table, struct cellfs_ingest **out, failure *err)
{
    if (table_check(table_of(table), true, err) < 0)
        return error_result(err);
    struct ingest *ingest = malloc(sizeof *ingest);
    if (!ingest)
        return error_memory(err);
    *ingest = (struct ingest){.public = {table}, .schema = table_schema(table_of(table))};
    refs_take(&table_of(table)->refs);
    *out = &ingest->public;
    return 0;
}

static int find_bulk(struct ingest *ingest, const char *name, struct bulk **out, failure *err)
{
    struct table *table = table_of(ingest->public.table);
    if (!schema_find(ingest->schema, name)) {
        if (alter_make_room(table, name, 0, err) < 0)
            return error_result(err);
        schema_unref(ingest->schema);
        ingest->schema = table_schema(table);
    }
    const struct family *family = schema_find(ingest->schema, name);
    uint64_t keyspace = family ? family->id : 0;
    for (size_t i = 0; i < buffer_count(&ingest->bulks, struct bulk); i++)
        if ((*out = &buffer_items(&ingest->bulks, struct bulk)[i])->keyspace == keyspace)
            return 0;
    if (!(*out = (void *)buffer_reserve(&ingest->bulks, sizeof **out)))
        return error_memory(err);
    ingest->bulks.size += sizeof **out;
    return bulk_open(*out, table->store->engine, keyspace, err);
}

int local_ingest_add(struct cellfs_ingest *public, const struct cellfs_mutation *mutation,
                     failure *err)
{
    struct ingest *ingest = ingest_of(public);
    struct table *table = table_of(public->table);
    if (ingest->spoiled.code)
        return error_copy(err, &ingest->spoiled);
    struct record put = {.row = mutation->key.row,
                         .qualifier = mutation->key.qualifier,
                         .timestamp = mutation->timestamp,
                         .access = mutation->access ? *mutation->access : table->usual_access};
    struct bulk *bulk = NULL;
    struct rope rope = {0};
    struct buffer scratch = {0};
    bool failed = find_bulk(ingest, mutation->key.family, &bulk, err) < 0 ||
                  alter_allow_access(table, put.access, err) < 0 ||
                  mutation_value(table->store->engine, mutation, CHUNK_BYTES - 1, &put, &rope,
                                 &scratch, err) < 0 ||
                  bulk_add(bulk, &put, err) < 0;
    rope_free(&rope);
    buffer_free(&scratch);
    return failed ? error_copy(&ingest->spoiled, err) : 0;
}

int local_ingest_commit(struct cellfs_ingest *public, failure *err)
{
    struct ingest *ingest = ingest_of(public);
    struct table *table = table_of(public->table);
    if (ingest->spoiled.code)
        return error_copy(err, &ingest->spoiled);
    error_format(&ingest->spoiled, EINVAL, "the ingest is over");
    struct batch batch;
    batch_init(&batch);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < buffer_count(&ingest->bulks, struct bulk); i++)
        rc = bulk_finish(&buffer_items(&ingest->bulks, struct bulk)[i], &batch, err);
    if (rc == 0) {
        struct edit edit;
        if ((rc = edit_begin(&edit, table, row_set_all(), err)) == 0)
            rc = engine_write(edit.engine, &batch, err);
        rc = edit_end(&edit, rc, err);
    }
    batch_free(&batch);
    return rc;
}

void local_ingest_close(struct cellfs_ingest *public)
{
    struct ingest *ingest = ingest_of(public);
    for (size_t i = 0; i < buffer_count(&ingest->bulks, struct bulk); i++)
        bulk_close(&buffer_items(&ingest->bulks, struct bulk)[i]);
    buffer_free(&ingest->bulks);
    schema_unref(ingest->schema);
    table_unref(table_of(public->table));
    free(ingest);
}
