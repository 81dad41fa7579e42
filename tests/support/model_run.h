/* A store and its model, and random changes that are made to both. */
#pragma once

#include "engine/base/arena.h"
#include "tests/support/fixture.h"
#include "tests/support/model.h"

struct model_run {
    struct fixture *fx;
    struct random *random;
    struct model model;
    struct arena bytes; /* Of all keys and values. */
    size_t usual_value_bytes;
    struct place focus; /* What the next change is about. */
};

/* Each checks the result of its call. */
void change_by_put(struct model_run *run);
void change_by_batch(struct model_run *run);
void change_by_filling_a_row(struct model_run *run);
void change_by_ingest(struct model_run *run);
void change_by_deleting_a_version(struct model_run *run);
void change_by_setting_time(struct model_run *run);
void change_by_setting_access(struct model_run *run);
void change_by_append(struct model_run *run);
void change_by_increment(struct model_run *run);
void change_by_move(struct model_run *run);
void change_by_moving_a_row(struct model_run *run);
void change_by_keeping(struct model_run *run);
void change_by_unkeeping(struct model_run *run);
