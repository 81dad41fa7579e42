#include "tests/support/model_run.h"

#include "engine/rope.h"

enum { BATCH_MAX = 8, COUNTER_BYTES = 8 };

static const struct cellfs_access accesses[] = {{0600, 1, 2}, {0755, 0, 0}, {07777, 70000, 5}};

static bool one_in(struct model_run *run, size_t odds)
{
    return random_one_in(run->random, odds);
}

static uint8_t *allocate(struct model_run *run, size_t size)
{
    uint8_t *bytes = arena_alloc(&run->bytes, size);
    require(bytes);
    return bytes;
}

static slice random_value(struct model_run *run)
{
    size_t size = one_in(run, 400) ? CHUNK_BYTES - 2 + random_below(run->random, 4)
                  : one_in(run, 6) ? COUNTER_BYTES
                                   : random_below(run->random, run->usual_value_bytes);
    uint8_t *bytes = allocate(run, size);
    memset(bytes, 'v', size);
    random_fill(run->random, bytes, one_in(run, 2) ? size : size / 4);
    return slice_at(bytes, size);
}

/* Mostly on or next to a version of the cell, or within a TTL of the present. */
static int64_t random_timestamp(struct model_run *run, struct place at)
{
    const struct model_cell *cell = model_cell(&run->model, at);
    if (one_in(run, 20))
        return (int64_t)random_below(run->random, 3);
    if (!cell->count || one_in(run, 3))
        return run->model.now_ms + ((int64_t)random_below(run->random, 16) - 12) * 250;
    int64_t near = cell->versions[random_below(run->random, cell->count)].timestamp;
    if (one_in(run, 3))
        near += one_in(run, 2) ? 1 : -1;
    return MAX(near, 0);
}

static int64_t random_version(struct model_run *run, struct place at)
{
    return one_in(run, 2) ? CELLFS_NEWEST : random_timestamp(run, at);
}

static struct cellfs_mutation random_put(struct model_run *run, struct place at)
{
    struct cellfs_mutation put = {.key = model_key(&run->model, at)};
    put.timestamp = random_version(run, at);
    put.value = random_value(run);
    put.access = one_in(run, 20) ? &random_pick(run->random, accesses) : NULL;
    return put;
}

static void apply(struct model *model, struct place at, const struct cellfs_mutation *mutation,
                  struct cellfs_access access)
{
    struct model_row *row = &model->rows[at.row];
    struct model_cell *cell = model_cell(model, at);
    switch (mutation->action) {
    case CELLFS_PUT:
        model_put(model, at, mutation->timestamp, mutation->value, access);
        break;
    case CELLFS_DELETE_CELL:
        cell->count =
            mutation->timestamp == CELLFS_NEWEST ? 0 : model_count_newer(cell, mutation->timestamp);
        break;
    case CELLFS_DELETE_FAMILY:
        memset(row->cells[at.family], 0, sizeof row->cells[at.family]);
        break;
    case CELLFS_DELETE_ROW:
        memset(row, 0, sizeof *row);
        break;
    }
}

static void put_in_both(struct model_run *run, struct place at)
{
    struct cellfs_mutation put = random_put(run, at);
    require(must(cellfs_write(run->fx->table, &put, 1, NULL, ERR)) == 1);
    apply(&run->model, at, &put,
          put.access ? *put.access : model_access(model_cell(&run->model, at)));
}

void change_by_put(struct model_run *run)
{
    put_in_both(run, run->focus);
}

void change_by_filling_a_row(struct model_run *run)
{
    struct place at = run->focus;
    size_t depth = 1 + random_below(run->random, run->model.families[at.family].versions);
    for (at.qualifier = 0; at.qualifier < run->model.qualifier_count; at.qualifier++)
        for (size_t i = 0; i < depth; i++)
            put_in_both(run, at);
}

/* Returns whether it holds. It borrows *value. */
static bool random_condition(struct model_run *run, struct cellfs_condition *condition,
                             slice *value)
{
    struct place at = model_random_place(&run->model, run->random);
    const struct model_version *newest = model_find(model_cell(&run->model, at), CELLFS_NEWEST);
    *value = newest && one_in(run, 2) ? newest->value : random_value(run);
    *condition = (struct cellfs_condition){model_key(&run->model, at), value};
    if (one_in(run, 3))
        condition->value = NULL;
    return condition->value ? newest && slice_equal(newest->value, *value) : !newest;
}

void change_by_batch(struct model_run *run)
{
    static const enum cellfs_action actions[] = {CELLFS_DELETE_CELL,   CELLFS_DELETE_CELL,
                                                 CELLFS_DELETE_CELL,   CELLFS_DELETE_CELL,
                                                 CELLFS_DELETE_FAMILY, CELLFS_DELETE_ROW};
    struct cellfs_mutation mutations[BATCH_MAX];
    struct cellfs_access access[BATCH_MAX];
    struct place places[BATCH_MAX];
    size_t count = 1 + random_below(run->random, BATCH_MAX);
    for (size_t i = 0; i < count; i++) {
        places[i] = one_in(run, 2) ? run->focus : model_random_place(&run->model, run->random);
        mutations[i] = random_put(run, places[i]);
        if (one_in(run, 4))
            mutations[i].action = random_pick(run->random, actions);
        access[i] = mutations[i].access ? *mutations[i].access
                                        : model_access(model_cell(&run->model, places[i]));
    }
    struct cellfs_condition condition;
    slice wanted;
    bool conditional = one_in(run, 4);
    bool holds = !conditional || random_condition(run, &condition, &wanted);
    if (one_in(run, 8))
        faulty_io_set(&run->fx->io, (struct fault){CALL_WRITE, ".log", .code = ENOSPC});
    int rc = cellfs_write(run->fx->table, mutations, count, conditional ? &condition : NULL, ERR);
    require(rc == (run->fx->io.strikes ? -ENOSPC : holds));
    faulty_io_heal(&run->fx->io);
    for (size_t i = 0; rc > 0 && i < count; i++)
        apply(&run->model, places[i], &mutations[i], access[i]);
}

static void ingest_cell(struct model_run *run, struct cellfs_ingest *ingest, struct place at)
{
    int64_t timestamp = random_timestamp(run, at);
    for (size_t left = 1 + random_below(run->random, 4); left && timestamp >= 0; left--) {
        struct cellfs_mutation put = random_put(run, at);
        put.timestamp = timestamp;
        put.access = &random_pick(run->random, accesses);
        must(cellfs_ingest_add(ingest, &put, ERR));
        apply(&run->model, at, &put, *put.access);
        timestamp -= 1 + (int64_t)random_below(run->random, 300);
    }
}

void change_by_ingest(struct model_run *run)
{
    struct cellfs_ingest *ingest;
    must(cellfs_ingest_open(run->fx->table, &ingest, ERR));
    struct place at;
    for (at.row = run->focus.row; at.row < run->model.row_count && !one_in(run, 6); at.row++)
        for (at.family = 0; at.family < MODEL_FAMILIES; at.family++)
            for (at.qualifier = 0; at.qualifier < run->model.qualifier_count; at.qualifier++)
                if (one_in(run, 4))
                    ingest_cell(run, ingest, at);
    must(cellfs_ingest_commit(ingest, ERR));
    cellfs_ingest_close(ingest);
}

/* The cell in focus, and one of its versions, which may be missing. */
struct subject {
    struct cellfs_key key;
    struct model_cell *cell;
    int64_t timestamp;
    const struct model_version *version;
};

static struct subject subject_at(struct model_run *run, int64_t timestamp)
{
    struct model_cell *cell = model_cell(&run->model, run->focus);
    return (struct subject){model_key(&run->model, run->focus), cell, timestamp,
                            model_find(cell, timestamp)};
}

static struct subject random_subject(struct model_run *run)
{
    return subject_at(run, random_version(run, run->focus));
}

void change_by_deleting_a_version(struct model_run *run)
{
    struct subject it = random_subject(run);
    require(must(cellfs_delete_version(run->fx->table, &it.key, it.timestamp, ERR)) ==
            (it.version != NULL));
    if (it.version)
        model_remove(it.cell, it.version->timestamp);
}

static void check_described(const struct cellfs_version *version, const struct subject *it)
{
    require(version->timestamp == it->version->timestamp);
    require(version->size == it->version->value.size);
    require(access_equal(version->access, it->cell->access));
}

void change_by_setting_time(struct model_run *run)
{
    struct subject it = random_subject(run);
    int64_t mtime_ms = random_version(run, run->focus);
    struct cellfs_version version;
    require(must(cellfs_set_time(run->fx->table, &it.key, it.timestamp, mtime_ms, &version, ERR)) ==
            (it.version != NULL));
    if (!it.version)
        return;
    mtime_ms = mtime_ms == CELLFS_NEWEST ? run->model.now_ms : mtime_ms;
    if (it.timestamp == CELLFS_NEWEST && model_keeps(&run->model, run->focus.family, 0, mtime_ms) &&
        (it.cell->count == 1 || mtime_ms > it.cell->versions[1].timestamp))
        it.cell->versions[0].timestamp = mtime_ms;
    check_described(&version, &it);
}

void change_by_setting_access(struct model_run *run)
{
    struct subject it = random_subject(run);
    struct cellfs_access access = random_pick(run->random, accesses);
    struct cellfs_version version;
    require(must(cellfs_set_access(run->fx->table, &it.key, it.timestamp, access, &version, ERR)) ==
            (it.version != NULL));
    if (it.version == it.cell->versions)
        it.cell->access = access;
    if (it.version)
        check_described(&version, &it);
}

void change_by_append(struct model_run *run)
{
    struct subject it = subject_at(run, CELLFS_NEWEST);
    slice before = it.version ? it.version->value : NO_BYTES;
    slice more = random_value(run);
    must(cellfs_append(run->fx->table, &it.key, more, ERR));
    uint8_t *joined = allocate(run, before.size + more.size);
    slice_copy(joined + slice_copy(joined, before).size, more);
    model_put(&run->model, run->focus, CELLFS_NEWEST, slice_at(joined, before.size + more.size),
              model_access(it.cell));
}

void change_by_increment(struct model_run *run)
{
    struct subject it = subject_at(run, CELLFS_NEWEST);
    int64_t step = (int64_t)random_next(run->random);
    int64_t result;
    int rc = cellfs_increment(run->fx->table, &it.key, step, &result, ERR);
    if (it.version && it.version->value.size != COUNTER_BYTES) {
        must_fail(rc, EINVAL, "not a counter");
        return;
    }
    int64_t sum = 0;
    if (it.version)
        sum = (int64_t)__builtin_bswap64(load_fixed(it.version->value.data, COUNTER_BYTES));
    if (__builtin_add_overflow(sum, step, &sum)) {
        must_fail(rc, ERANGE, "overflow");
        return;
    }
    require(rc == 0 && result == sum);
    uint8_t *bytes = allocate(run, COUNTER_BYTES);
    store_fixed(bytes, __builtin_bswap64((uint64_t)sum), COUNTER_BYTES);
    model_put(&run->model, run->focus, CELLFS_NEWEST, slice_at(bytes, COUNTER_BYTES),
              model_access(it.cell));
}

static int model_arrive(struct model *model, struct place at, const struct cellfs_arrival *to,
                        slice value)
{
    struct model_cell *cell = model_cell(model, at);
    int64_t timestamp = to->timestamp;
    if (timestamp != CELLFS_NEWEST) {
        if (!model_keeps(model, at.family, model_count_newer(cell, timestamp), timestamp))
            return to->mtime_ms == timestamp ? CELLFS_NOT_STORED : -ERANGE;
    } else if (to->mtime_ms > model_newest(cell)) {
        if (model_keeps(model, at.family, 0, to->mtime_ms))
            timestamp = to->mtime_ms;
    } else if (cell->count && slice_equal(value, cell->versions[0].value)) {
        timestamp = model_newest(cell);
    }
    model_put(model, at, timestamp, value, to->access);
    return CELLFS_STORED;
}

static int model_move(struct model *model, const struct subject *it, struct place at,
                      struct cellfs_arrival to)
{
    if (!it->version)
        return -ENOENT;
    struct model_cell *target = model_cell(model, at);
    struct model_cell before = *it->cell;
    struct model_version moved = *it->version;
    bool whole_cell = it->timestamp == CELLFS_NEWEST && target != it->cell;
    if (target == it->cell && model_find(target, to.timestamp) == it->version)
        return CELLFS_STORED;
    /* Within its own cell, a version must not be dropped for want of room. */
    if (target == it->cell && to.timestamp != CELLFS_NEWEST)
        to.mtime_ms = CELLFS_NEWEST;
    model_remove(it->cell, moved.timestamp);
    if (whole_cell)
        it->cell->count = 0;
    if (whole_cell && to.timestamp == CELLFS_NEWEST && !target->count &&
        model_keeps(model, at.family, 0, moved.timestamp)) {
        *target = before;
        model_forget(model);
        return CELLFS_STORED_WITH_HISTORY;
    }
    int rc = model_arrive(model, at, &to, moved.value);
    if (rc < 0)
        *it->cell = before;
    return rc;
}

void change_by_move(struct model_run *run)
{
    struct subject it = random_subject(run);
    struct place at = one_in(run, 4) ? run->focus : model_random_place(&run->model, run->random);
    struct cellfs_arrival to = {.table = run->fx->table, .key = model_key(&run->model, at)};
    to.timestamp = random_version(run, at);
    to.mtime_ms = one_in(run, 3) ? to.timestamp : random_timestamp(run, at);
    to.access = random_pick(run->random, accesses);
    struct cellfs_version version;
    int rc = cellfs_move(run->fx->table, &it.key, it.timestamp, &to, &version, ERR);
    require(rc == model_move(&run->model, &it, at, to));
    model_check_cell(&run->model, run->fx->table, run->focus);
    run->focus = at;
    struct subject arrived = subject_at(run, to.timestamp);
    if (rc > 0)
        check_described(&version, &arrived);
}

void change_by_moving_a_row(struct model_run *run)
{
    struct model *model = &run->model;
    size_t from = run->focus.row;
    size_t to = random_below(run->random, model->row_count);
    int rc = cellfs_move_row(run->fx->table, model->row_keys[from], model->row_keys[to], ERR);
    require(rc == (from != to && model_has_family(model, to) ? -ENOTEMPTY : 0));
    if (rc < 0 || from == to)
        return;
    model->rows[to] = model->rows[from];
    model->rows[to].kept = true;
    memset(&model->rows[from], 0, sizeof model->rows[from]);
}

void change_by_keeping(struct model_run *run)
{
    struct model_row *row = &run->model.rows[run->focus.row];
    struct cellfs_key key = model_key(&run->model, run->focus);
    bool family = one_in(run, 2);
    must(cellfs_keep(run->fx->table, key.row, family ? key.family : NULL, ERR));
    *(family ? &row->family_kept[run->focus.family] : &row->kept) = true;
}

void change_by_unkeeping(struct model_run *run)
{
    struct place at = run->focus;
    struct cellfs_key key = model_key(&run->model, at);
    bool family = one_in(run, 2);
    bool occupied = family ? model_has_cells(&run->model, at.row, at.family)
                           : model_has_family(&run->model, at.row);
    require(cellfs_unkeep(run->fx->table, key.row, family ? key.family : NULL, ERR) ==
            (occupied ? -ENOTEMPTY : 0));
    if (occupied)
        return;
    run->model.rows[at.row].kept = family;
    run->model.rows[at.row].family_kept[at.family] = false;
}
