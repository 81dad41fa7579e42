/* The limits on names, keys and requests, which are the same for every back end. */
#pragma once

#include "engine/base/error.h"
#include "engine/base/slice.h"
#include "region/cellfs.h"

enum { PERMISSION_BITS = 07777 };

/* `kind` is "table" or "family", for the message. */
int check_name(const char *kind, const char *name, failure *err);
int check_namespace(const char *name, failure *err);
int check_row(slice row, failure *err);
int check_timestamp(int64_t timestamp, failure *err); /* Takes CELLFS_NEWEST. */
int check_version(const struct cellfs_key *key, int64_t timestamp, failure *err);
int check_value_size(uint64_t size, failure *err);
int check_access(struct cellfs_access access, failure *err);
int check_mutation(const struct cellfs_mutation *mutation, failure *err);
int check_arrival(const struct cellfs_arrival *arrival, failure *err);
int check_scan(const struct cellfs_scan *scan, failure *err);
