#!/bin/bash
# Checks that the daemon's anonymous memory stays within its budget plus 64 MiB while millions of
# cells are written, walked and read, and the kernel remembers them all.
#   CELLS   how many (default 3000000), rounded up to whole rows
#   MEMORY  the budget, such as 64M or 2G (default 512M)
#   TMPDIR  where the store goes (default /var/tmp)
set -euo pipefail
. "$(dirname "$0")/../../tools/lib.sh"

: "${CELLS:=3000000}" "${MEMORY:=512M}"
need_counts CELLS
budget=$(numfmt --from=iec "${MEMORY^^}") || die "MEMORY must be a size, such as 64M or 2G"
limit_mib=$((budget / 1024 / 1024 + 64))
cells_per_row=5 # As fsbench makes them.
rows=$(((CELLS + cells_per_row - 1) / cells_per_row))
cells=$((rows * cells_per_row))

fuse_is_usable || exit
make_scratch "${TMPDIR:-/var/tmp}"
store=$scratch/store mnt=$scratch/mnt table=$scratch/mnt/default/t

run_fsbench() {
    limited "$FSBENCH" "$table" "$1" "$rows" >/dev/null
}

# Asking for the size makes find stat each file.
walk() {
    local found
    found=$(limited find "$table" -type f -size +0 -printf '\n' | wc -l)
    ((found == cells)) || die "find met $found cells of $cells"
}

echo "$cells cells, memory=$MEMORY. Each step's time, and the daemon's peak anonymous memory:"
limited "$CELLFS" mount "$store" "$mnt" -o "memory=$MEMORY"
limited mkdir "$table"
watched fill "$store" run_fsbench create
watched unmount "$store" limited "$CELLFS" umount "$mnt"
limited "$CELLFS" mount "$store" "$mnt" -o "memory=$MEMORY"
watched walk "$store" walk
watched read "$store" run_fsbench read
watched unmount "$store" limited "$CELLFS" umount "$mnt"

echo "peak $((peak_kib / 1024)) MiB, limit $limit_mib MiB"
((peak_kib <= limit_mib * 1024)) || die "the daemon exceeded its budget plus 64 MiB"
