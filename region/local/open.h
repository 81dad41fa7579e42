/* The back end on our own engine. */
#pragma once

#include "engine/base/env.h"
#include "region/cellfs.h"

int local_open(const char *path, const struct cellfs_options *options, struct cellfs **out,
               failure *err);
/* With seams of the caller's choosing, which must outlive the store. */
int local_open_in(const struct env *env, const struct cellfs_options *options, struct cellfs **out,
                  failure *err);
