/* Which files to merge. The policy is tiered, after HBase's exploring one: of all runs of adjacent
 * files in which none dwarfs the rest, take the one with the most files, then the fewest bytes. */
#include "engine/internal.h"

enum { RUN_MIN = 4, RUN_MAX = 12, PREEMPT_RATIO = 4, FAILURE_PAUSE_MS = 10 * 1000 };
#define SMALL_RUN_BYTES (4 * MIB) /* Below this, the sizes within a run do not matter. */

static bool busy(const struct engine *engine, const struct layer *layer)
{
    for (size_t i = 0; i < engine->compaction_count; i++) {
        const struct stack *inputs = engine->compactions[i]->inputs;
        for (size_t at = 0; at < layer_count(inputs); at++)
            if (layer_at(inputs, at) == layer)
                return true;
    }
    return false;
}

/* A barrier goes by merging it with all that is under it. */
static int run_under_barrier(const struct engine *engine, struct run *run, failure *err)
{
    uint64_t total = 0;
    for (size_t i = 0; i < stack_first_memstore(run->stack); i++) {
        struct layer *layer = layer_at(run->stack, i);
        uint64_t bytes;
        if (busy(engine, layer))
            break;
        if (layer_measure(layer, &bytes, err) < 0)
            return error_result(err);
        total += bytes;
        if (layer->kind == LAYER_BARRIER) {
            run->count = i + 1;
            run->bytes = total;
        }
    }
    return 0;
}

static int explore(const struct engine *engine, struct run *best, uint64_t max_bytes, failure *err)
{
    const struct stack *stack = best->stack;
    size_t end = stack_first_memstore(stack);
    struct run smallest = *best;
    for (size_t first = 0; first + RUN_MIN <= end; first++) {
        struct run run = {.keyspace = best->keyspace, .stack = stack, .first = first};
        uint64_t largest = 0;
        while (run.count < RUN_MAX && first + run.count < end) {
            struct layer *layer = layer_at(stack, first + run.count++);
            uint64_t bytes;
            if (layer->kind != LAYER_FILE || busy(engine, layer))
                break;
            if (layer_measure(layer, &bytes, err) < 0)
                return error_result(err);
            run.bytes += bytes;
            largest = MAX(largest, bytes);
            if (run.count < RUN_MIN || run.bytes > max_bytes)
                continue;
            if (!smallest.count || run.bytes < smallest.bytes)
                smallest = run;
            bool even = run.bytes <= SMALL_RUN_BYTES || largest * 5 <= (run.bytes - largest) * 6;
            if (even &&
                (run.count > best->count || (run.count == best->count && run.bytes < best->bytes)))
                *best = run;
        }
    }
    if (!best->count && layer_count(stack) >= LAYERS_CROWDED)
        *best = smallest;
    return 0;
}

/* The stack with the most layers goes first. best->count is 0 if there is nothing to do. */
static int choose(const struct engine *engine, const struct view *view, uint64_t max_bytes,
                  struct run *best, failure *err)
{
    *best = (struct run){0};
    for (struct stack_walk at = {.layout = view->layout}; stack_walk_next(&at);) {
        if (best->count && layer_count(at.stack) <= layer_count(best->stack))
            continue;
        struct run run = {.keyspace = at.keyspace, .stack = at.stack};
        if (run_under_barrier(engine, &run, err) < 0)
            return error_result(err);
        if (!run.count || run.bytes > max_bytes) {
            run.count = 0;
            if (explore(engine, &run, max_bytes, err) < 0)
                return error_result(err);
        }
        if (run.count)
            *best = run;
    }
    return 0;
}

/* While a long compaction runs, flushes pile up on top, so a much smaller one goes before it. */
static int begin_next(struct engine *engine, failure *err)
{
    size_t count = engine->compaction_count;
    if (!count && engine->reshape)
        engine->reshape(engine->reshape_context);
    struct view view;
    struct run run;
    view_open(&view, engine);
    int rc = choose(engine, &view,
                    count ? engine->compactions[count - 1]->bytes / PREEMPT_RATIO : UINT64_MAX,
                    &run, err);
    if (rc == 0 && run.count)
        rc = rewrite_begin(engine, &view, &run, &engine->compactions[count], err);
    engine->compaction_count += rc == 0 && run.count;
    view_close(&view);
    return rc;
}

static void set_failed(struct engine *engine, const failure *problem)
{
    pthread_mutex_lock(&engine->lock);
    bool news = problem && !engine->compaction_failed;
    engine->compaction_failed = problem != NULL;
    pthread_cond_broadcast(&engine->progress);
    pthread_mutex_unlock(&engine->lock);
    if (news)
        env_report(&engine->env, problem);
}

int64_t compact_step(void *context)
{
    struct engine *engine = context;
    failure err;
    int rc = 0;
    /* The waker may still hold the lock, and be about to install the layout that we must see. */
    pthread_mutex_lock(&engine->lock);
    bool look = engine->compaction_count < MAX_COMPACTIONS &&
                atomic_exchange(&engine->files_changed, false);
    pthread_mutex_unlock(&engine->lock);
    if (look)
        rc = begin_next(engine, &err);
    if (rc == 0 && !engine->compaction_count) {
        set_failed(engine, NULL); /* What failed last time has gone some other way. */
        return TASK_IDLE;
    }
    if (rc == 0) {
        rc = rewrite_step(engine->compactions[engine->compaction_count - 1], &err);
        if (rc > 0)
            return 0;
        rewrite_free(engine->compactions[--engine->compaction_count]);
    }
    engine->files_changed = true;
    if (rc < 0)
        error_add_context(&err, "cannot compact");
    set_failed(engine, rc < 0 ? &err : NULL);
    return rc < 0 ? FAILURE_PAUSE_MS : 0;
}

/* Finds a stack whose files include one from before `last_old_file`, or a barrier. */
static bool next_to_compact(const struct view *view, uint64_t keyspace, uint64_t last_old_file,
                            struct run *run)
{
    for (struct stack_walk at = {.layout = view->layout}; stack_walk_next(&at);) {
        if (keyspace != ALL_KEYSPACES && keyspace != at.keyspace->id)
            continue;
        *run = (struct run){
            .keyspace = at.keyspace, .stack = at.stack, .count = stack_first_memstore(at.stack)};
        for (size_t i = 0; i < run->count; i++) {
            const struct layer *layer = layer_at(at.stack, i);
            if (layer->kind == LAYER_BARRIER ||
                file_number(layer->storefile->file) <= last_old_file)
                return true;
        }
    }
    return false;
}

int engine_compact(struct engine *engine, uint64_t keyspace, failure *err)
{
    uint64_t last_old_file = files_next_number(engine->files);
    for (;;) {
        struct view view;
        struct run run;
        view_open(&view, engine);
        if (!next_to_compact(&view, keyspace, last_old_file, &run)) {
            view_close(&view);
            return 0;
        }
        if (rewrite_now(engine, &view, &run, err) < 0)
            return error_prefix(err, "cannot compact");
    }
}
