/* What unlink and rename have in common. */
#pragma once

#include "fs/request.h"

/* Before a cell leaves a family: its directory must outlast it, until rmdir. */
void keep_family(struct request *request, const struct place *place);
/* Ends the name's nodes, and a scratch file's contents. */
void forget_name(struct request *request, const struct place *place);
