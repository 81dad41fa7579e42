/* What a change to a cell does to the drafts that are open on it. A staged draft is unstaged in the
 * same batch, or recovery would publish it over the change that beat it. */
#include "region/local/draft.h"

static struct draft *drafts_near(const struct edit *edit, slice row)
{
    return edit->table->drafts[row_stripe(row)];
}

static bool is_on(const struct draft *draft, const cell_key *key)
{
    return draft->public.key.family && keys_equal(&draft->public.key, key);
}

void drafts_doom(struct edit *edit, struct draft *draft, enum draft_fate fate)
{
    if (draft->fate == FATE_NONE) {
        draft_unstage(draft, edit->batch);
        LL_PREPEND2(edit->affected, draft, next_affected);
    }
    draft->fate = MAX(draft->fate, fate);
}

void drafts_supersede(struct edit *edit, const cell_key *key, int64_t timestamp,
                      const struct draft *winner)
{
    for (struct draft *draft = drafts_near(edit, key->row); draft; draft = draft->next) {
        if (draft == winner || !is_on(draft, key))
            continue;
        /* Even a new version can take that timestamp, if the draft's own was deleted. */
        if (timestamp == CELLFS_NEWEST || draft->own_version == timestamp)
            draft->own_version = CELLFS_NEWEST;
        if (draft->timestamp == timestamp && draft->state == DRAFT_WRITTEN && draft->replaces &&
            (!winner || draft->last_write < winner->last_write))
            drafts_doom(edit, draft, FATE_SUPERSEDED);
    }
}

void drafts_cancel_all(struct edit *edit, const cell_key *key, bool one_cell)
{
    for (struct draft *draft = drafts_near(edit, key->row); draft; draft = draft->next) {
        const cell_key *own = &draft->public.key;
        if (one_cell ? is_on(draft, key)
                     : slice_equal(own->row, key->row) &&
                           (!key->family || !strcmp(own->family, key->family)))
            drafts_doom(edit, draft, FATE_CANCELLED);
    }
}

void drafts_cancel_version(struct edit *edit, const cell_key *key, int64_t timestamp)
{
    for (struct draft *draft = drafts_near(edit, key->row); draft; draft = draft->next)
        if (is_on(draft, key) && draft->timestamp == timestamp)
            drafts_doom(edit, draft, FATE_CANCELLED);
}

void drafts_settle(struct edit *edit, bool committed)
{
    for (struct draft *draft = edit->affected; draft; draft = draft->next_affected) {
        if (committed) {
            draft->staged = false;
            draft->state = DRAFT_CLEAN;
            if (draft->fate == FATE_CANCELLED)
                draft->cancelled = true;
        }
        draft->fate = FATE_NONE;
    }
    edit->affected = NULL;
}

void drafts_follow_time(struct edit *edit, const cell_key *key, int64_t from, int64_t to)
{
    for (struct draft *draft = drafts_near(edit, key->row); draft; draft = draft->next)
        if (is_on(draft, key) && draft->own_version == from)
            draft->own_version = to;
}
