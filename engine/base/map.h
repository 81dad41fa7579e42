/* uthash and utlist, set up for cellfs. A failed HASH_ADD leaves the item's hh.tbl NULL. */
#pragma once

#include "engine/base/slice.h"

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)slice_hash(slice_at(key, size), 0))

#include <uthash.h>
#include <utlist.h>
