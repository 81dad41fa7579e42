#include "engine/rewrite.h"

#include "engine/base/stall.h"
#include "engine/internal.h"

#include <stdlib.h>

/* A checkpoint waits a little, so that one serves many small flushes. */
enum { RECORD_COST = 32, CHECKPOINT_DELAY_MS = 50 };
#define STEP_BYTES (4 * MIB)

/* The limits that were in force for these layers: the next barrier's, or today's. */
static struct limits limits_for(const struct view *view, const struct run *run)
{
    struct limits limits = limits_at(run->keyspace->settings.retention, view->now_ms);
    size_t end = run->first + run->count;
    size_t above = end;
    while (above < layer_count(run->stack) && layer_at(run->stack, above)->kind != LAYER_BARRIER)
        above++;
    if (above < layer_count(run->stack))
        limits = layer_at(run->stack, above)->limits;
    /* A newer layer may have deleted a version in time to save an expired one under it. */
    if (limits.min_versions && above > end)
        limits.cutoff = 0;
    return limits;
}

int rewrite_begin(struct engine *engine, const struct view *view, const struct run *run,
                  struct rewrite **out, failure *err)
{
    struct rewrite *rewrite = calloc(1, sizeof *rewrite);
    if (!rewrite)
        return error_memory(err);
    rewrite->engine = engine;
    rewrite->keyspace = run->keyspace->id;
    rewrite->bytes = run->bytes;
    storefile_writer_init(&rewrite->writer, engine->files, &run->keyspace->settings);
    bool held = (rewrite->inputs = stack_new(run->stack->bounds)) != NULL;
    for (size_t i = 0; held && i < run->count; i++) {
        struct layer *layer = layer_at(run->stack, run->first + i);
        refs_take(&layer->refs);
        held = stack_insert(rewrite->inputs, i, layer);
    }
    /* In recovery the settings may be of a later moment than the layers, so nothing is dropped. */
    struct merge_options options = {.stack = rewrite->inputs,
                                    .count = run->count,
                                    .sequence = view->sequence,
                                    .limits =
                                        engine->recovering ? NO_LIMITS : limits_for(view, run),
                                    .keep_markers = run->first > 0};
    int rc = held
                 ? merge_open(&rewrite->merge, &options, &(struct scope){.reach = REACH_RANGE}, err)
                 : error_memory(err);
    if (rc < 0)
        rewrite_free(rewrite);
    else
        *out = rewrite;
    return rc;
}

void rewrite_free(struct rewrite *rewrite)
{
    if (!rewrite)
        return;
    merge_close(&rewrite->merge);
    storefile_writer_close(&rewrite->writer);
    stack_unref(rewrite->inputs);
    free(rewrite);
}

/* Finds where the inputs are now. False if a split, a drop or another rewrite has taken them. */
static bool locate(const struct rewrite *rewrite, const struct layout *layout, size_t *stack_index,
                   size_t *first)
{
    const struct keyspace *keyspace = layout_find(layout, rewrite->keyspace);
    if (!keyspace)
        return false;
    *stack_index = keyspace_find_stack(keyspace, rewrite->inputs->bounds.start);
    const struct stack *stack = stack_at(keyspace, *stack_index);
    slice inputs = buffer_slice(&rewrite->inputs->layers);
    for (*first = 0; *first < layer_count(stack); ++*first)
        if (slice_starts_with(slice_from(buffer_slice(&stack->layers), *first * sizeof(void *)),
                              inputs))
            return true;
    return false;
}

static bool replace_inputs(struct rewrite *rewrite, struct layout **layout, size_t stack_index,
                           size_t first, struct storefile *output)
{
    struct keyspace *keyspace = layout_edit_keyspace(layout, rewrite->keyspace);
    struct stack *stack = keyspace ? keyspace_edit_stack(keyspace, stack_index) : NULL;
    if (!stack)
        return false;
    stack_remove(stack, first, layer_count(rewrite->inputs));
    struct layer like = {.kind = LAYER_FILE, .storefile = output};
    return !output || stack_insert(stack, first, layer_new(&like));
}

static int install(struct rewrite *rewrite, struct storefile *output, failure *err)
{
    struct engine *engine = rewrite->engine;
    size_t stack_index;
    size_t first;
    int rc = 0;
    stall_lock(&engine->lock);
    struct layout *layout = engine->layout;
    refs_take(&layout->refs);
    if (locate(rewrite, layout, &stack_index, &first)) {
        if (replace_inputs(rewrite, &layout, stack_index, first, output))
            layout = engine_install(engine, layout, engine->sequence);
        else
            rc = error_memory(err);
        bool flush = layer_at(rewrite->inputs, 0)->kind == LAYER_MEMSTORE;
        ++*(flush ? &engine->usage.flushes : &engine->usage.compactions);
    }
    pthread_mutex_unlock(&engine->lock);
    layout_unref(layout);
    engine->files_changed = true;
    engine_wake(engine, &engine->compactor, 0);
    engine_wake(engine, &engine->checkpointer, CHECKPOINT_DELAY_MS);
    return rc;
}

static bool still_wanted(struct rewrite *rewrite)
{
    struct view view;
    size_t stack_index;
    size_t first;
    view_open(&view, rewrite->engine);
    bool wanted = locate(rewrite, view.layout, &stack_index, &first);
    view_close(&view);
    return wanted;
}

int rewrite_step(struct rewrite *rewrite, failure *err)
{
    if (!still_wanted(rewrite))
        return 0;
    int rc;
    for (size_t done = 0; (rc = merge_next(&rewrite->merge, STEP_RECORD, err)) > 0;) {
        const struct record *record = rewrite->merge.record;
        if (storefile_writer_add(&rewrite->writer, record, err) < 0)
            return error_result(err);
        done += RECORD_COST + record->row.size + record->qualifier.size + record->value.size;
        if (done >= STEP_BYTES)
            return 1;
    }
    struct storefile *output;
    if (rc < 0 || storefile_writer_finish(&rewrite->writer, &output, err) < 0)
        return error_result(err);
    rc = install(rewrite, output, err);
    storefile_unref(output);
    return rc;
}

int rewrite_now(struct engine *engine, struct view *view, const struct run *run, failure *err)
{
    stall_announce();
    struct rewrite *rewrite = NULL;
    int rc = rewrite_begin(engine, view, run, &rewrite, err);
    view_close(view);
    if (rc == 0)
        while ((rc = rewrite_step(rewrite, err)) > 0)
            continue;
    rewrite_free(rewrite);
    return rc;
}
