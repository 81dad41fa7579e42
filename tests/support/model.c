#include "tests/support/model.h"

#include <unistd.h>

const char *const model_family_names[MODEL_FAMILIES] = {"a", "ab", "b"};

struct cellfs_key model_key(const struct model *model, struct place at)
{
    return (struct cellfs_key){model->row_keys[at.row], model_family_names[at.family],
                               model->qualifiers[at.qualifier]};
}

struct place model_random_place(const struct model *model, struct random *random)
{
    struct place at;
    at.row = random_below(random, model->row_count);
    at.family = random_one_in(random, 2) ? 0 : random_below(random, MODEL_FAMILIES);
    at.qualifier = random_below(random, model->qualifier_count);
    return at;
}

bool model_keeps(const struct model *model, size_t family, size_t newer, int64_t timestamp)
{
    const struct model_family *limits = &model->families[family];
    bool expired = limits->ttl_ms && timestamp + limits->ttl_ms <= model->now_ms;
    return newer < (expired ? limits->min_versions : limits->versions);
}

static void forget_in(struct model *model, struct place at)
{
    struct model_cell *cell = model_cell(model, at);
    while (cell->count && !model_keeps(model, at.family, cell->count - 1,
                                       cell->versions[cell->count - 1].timestamp))
        cell->count--;
}

void model_forget(struct model *model)
{
    struct place at;
    for (at.row = 0; at.row < model->row_count; at.row++)
        for (at.family = 0; at.family < MODEL_FAMILIES; at.family++)
            for (at.qualifier = 0; at.qualifier < model->qualifier_count; at.qualifier++)
                forget_in(model, at);
}

int64_t model_newest(const struct model_cell *cell)
{
    return cell->count ? cell->versions[0].timestamp : -1;
}

size_t model_count_newer(const struct model_cell *cell, int64_t timestamp)
{
    size_t newer = 0;
    while (newer < cell->count && cell->versions[newer].timestamp > timestamp)
        newer++;
    return newer;
}

const struct model_version *model_find(const struct model_cell *cell, int64_t timestamp)
{
    for (size_t i = 0; i < cell->count; i++)
        if (timestamp == CELLFS_NEWEST || cell->versions[i].timestamp == timestamp)
            return &cell->versions[i];
    return NULL;
}

struct cellfs_access model_access(const struct model_cell *cell)
{
    return cell->count ? cell->access : (struct cellfs_access){0644, geteuid(), getegid()};
}

bool model_has_cells(const struct model *model, size_t row, size_t family)
{
    for (size_t i = 0; i < model->qualifier_count; i++)
        if (model->rows[row].cells[family][i].count)
            return true;
    return false;
}

bool model_has_family(const struct model *model, size_t row)
{
    for (size_t family = 0; family < MODEL_FAMILIES; family++)
        if (model->rows[row].family_kept[family] || model_has_cells(model, row, family))
            return true;
    return false;
}

void model_remove(struct model_cell *cell, int64_t timestamp)
{
    if (!model_find(cell, timestamp))
        return;
    cell->count--;
    for (size_t i = model_count_newer(cell, timestamp); i < cell->count; i++)
        cell->versions[i] = cell->versions[i + 1];
}

void model_put(struct model *model, struct place at, int64_t timestamp, slice value,
               struct cellfs_access access)
{
    struct model_cell *cell = model_cell(model, at);
    if (timestamp == CELLFS_NEWEST)
        timestamp = MAX(model->now_ms, model_newest(cell) + 1);
    model_remove(cell, timestamp);
    size_t newer = model_count_newer(cell, timestamp);
    for (size_t i = cell->count++; i > newer; i--)
        cell->versions[i] = cell->versions[i - 1];
    cell->versions[newer] = (struct model_version){timestamp, value};
    if (!newer)
        cell->access = access;
    forget_in(model, at);
}
