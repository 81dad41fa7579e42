/* Flat temporary folders, and what tests do to the files in them behind a store's back. */
#pragma once

#include "engine/base/slice.h"

struct path {
    char text[1024];
};

struct path folder_new(void); /* Under TMPDIR. */
struct path path_in(const char *folder, const char *name);
void folder_remove(const struct path *folder);
struct path folder_copy(const struct path *folder);

struct folder_files {
    size_t count;
    uint64_t bytes;
    struct path last; /* By name: for a store, the newest. */
};

struct folder_files folder_files(const struct path *folder, const char *suffix);

/* The offset of the first such bytes in the file, which must have them. */
uint64_t disk_find(const struct path *file, slice bytes);
/* Makes the file if need be. */
void disk_write(const struct path *file, uint64_t offset, slice bytes);
void disk_flip_bit(const struct path *file, uint64_t offset);
