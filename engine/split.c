/* A split copies nothing: both halves refer to the parent's layers, each within its own bounds,
 * until flushes and compactions have replaced them. */
#include "engine/base/stall.h"
#include "engine/internal.h"

int stack_measure(const struct stack *stack, uint64_t *bytes, failure *err)
{
    *bytes = 0;
    for (size_t i = 0; i < layer_count(stack); i++) {
        uint64_t of_layer;
        if (layer_measure(layer_at(stack, i), &of_layer, err) < 0)
            return error_result(err);
        *bytes += of_layer;
    }
    return 0;
}

int stack_middle_row(const struct stack *stack, struct buffer *row, failure *err)
{
    const struct layer *largest = NULL;
    uint64_t most = 0;
    buffer_clear(row);
    for (size_t i = 0; i < layer_count(stack); i++) {
        uint64_t bytes;
        if (layer_measure(layer_at(stack, i), &bytes, err) < 0)
            return error_result(err);
        if (bytes > most) {
            most = bytes;
            largest = layer_at(stack, i);
        }
    }
    struct handle span;
    if (largest &&
        (storefile_span(largest->storefile, largest->bounds, &span, err) < 0 ||
         storefile_row_at(largest->storefile, span.offset + span.size / 2, row, err) < 0))
        return error_result(err);
    return 0;
}

int engine_split(struct engine *engine, const uint64_t *keyspaces, size_t count, slice row,
                 failure *err)
{
    stall_lock(&engine->lock);
    struct layout *layout = engine->layout;
    refs_take(&layout->refs);
    bool done = true;
    for (size_t i = 0; done && i < count; i++) {
        if (!layout_find(layout, keyspaces[i]))
            continue;
        struct keyspace *keyspace = layout_edit_keyspace(&layout, keyspaces[i]);
        done = keyspace && keyspace_split(keyspace, row);
    }
    if (done)
        layout = engine_install(engine, layout, engine->sequence);
    pthread_mutex_unlock(&engine->lock);
    layout_unref(layout);
    engine->files_changed = true;
    engine_wake(engine, &engine->flusher, 0);
    engine_wake(engine, &engine->compactor, 0);
    engine_wake(engine, &engine->checkpointer, 0);
    return done ? 0 : error_memory(err);
}
