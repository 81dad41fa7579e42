/* One cell's versions, read under its row's lock, and the changes that depend on them. */
#pragma once

#include "region/local/edit.h"

/* How a version came, in its record's flags. A restore can bring a cell's siblings before its
 * plain name; this is what tells that from a new write, which may push the oldest one out. */
enum origin { ORIGIN_PLAIN, ORIGIN_SIBLING, ORIGIN_COPIED_SIBLING };

struct version {
    struct record put; /* Without its value, and with the key that was asked for. */
    struct rope value; /* Only if it was asked for. */
};

enum history_wants {
    WANT_NEWEST_VALUE = 1,
    WANT_NAMED_VALUE = 2,
    WANT_SECOND_VALUE = 4,
    WANT_ALL = 8, /* Without it, only the newest is read, unless a timestamp is named. */
};

/* Zeroed, it can be freed. */
struct history {
    cell_key key;
    uint64_t keyspace; /* 0 if the table lacks the family. */
    struct limits limits;
    uint64_t count;
    struct version newest, second;
    int64_t oldest;
    int64_t
        timestamp;  /* The one that was named; for CELLFS_NEWEST, the newest's if there is one. */
    uint64_t newer; /* Than that. */
    struct version *named; /* NULL if there is no such version. */
    struct version other;
};

int history_read(struct history *history, struct edit *edit, const cell_key *key, int64_t timestamp,
                 unsigned wants, failure *err);
void history_free(struct history *history);

/* Deletes the named version. Needs WANT_ALL, and for the newest, WANT_SECOND_VALUE. */
int history_delete(struct edit *edit, const struct history *history, failure *err);
/* Writes the newest version again with other attributes. Needs its value. */
int history_rewrite(struct edit *edit, const struct history *history, struct record put,
                    failure *err);
/* ERANGE if the limits would hide a version at the named timestamp. */
int history_check_room(struct edit *edit, const struct history *history, failure *err);

/* A value that comes to a cell as a file does. */
struct incoming {
    int64_t timestamp; /* The version that its name gives, or CELLFS_NEWEST. */
    int64_t mtime_ms;  /* The timestamp that it would like, or CELLFS_NEWEST. */
    bool copied;       /* Its mtime was set, or it was renamed. */
    bool dated;        /* It was renamed, after its mtime was set. */
    bool renamed;      /* It brings its own access, and adds nothing if it is not new. */
    struct cellfs_access access;
    int64_t replaces; /* A version to take the place of if that is the newest, or CELLFS_NEWEST. */
    const struct draft *draft;
};

/* Adds the ops, and gives the index of the put among them in *put_at, or SIZE_MAX if the newest
 * version already holds the value. Returns 0 if it is dropped, or else 1. `history` is for
 * incoming->timestamp, and if `renamed`, has the newest's value. */
int history_add(struct edit *edit, const struct history *history, const struct incoming *incoming,
                const struct rope *value, size_t *put_at, failure *err);
/* Commits the edit, and describes the version that history_add spoke of. */
int history_commit(struct edit *edit, const struct history *history, size_t put_at,
                   struct cellfs_version *version, failure *err);
/* Adds `more` at the end of `value`, such that doing so again and again stays cheap. */
int append_value(struct engine *engine, struct rope *value, const struct rope *more, failure *err);
