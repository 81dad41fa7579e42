#!/bin/bash
# Times cellfs beside bindfs and the plain file system under both, and counts cellfs's requests.
# The three take turns at each workload, and what each did is checked outside the timing.
#   ROWS       rows of 5 cells of about 100 bytes (default 1500); create-fsync takes a tenth
#   ROUNDS     how often each workload runs (default 3)
#   WORKLOADS  some of the names below, between commas or spaces (default all)
#   TMPDIR     a folder on the disk to measure (default /var/tmp)
set -euo pipefail
. "$(dirname "$0")/../../tools/lib.sh"
export LC_ALL=C

all_workloads=(create create-8 create-fsync read-cold read-warm walk-cold walk-warm rsync-out
    rsync-no-change bytes-on-disk overwrite rsync-in remove)
systems=(cellfs bindfs plain)
cells_per_row=5 # As fsbench makes them.

# ---- The system whose turn it is: its $data shows at $mnt, which holds $table.

choose_system() {
    system=$1 home=$scratch/$1
    data=$home/data mnt=$home/mnt backup=$home/backup
    [[ $system != plain ]] || mnt=$data
    table=$mnt/default/t
}

attach() {
    local day=86400 private=()
    ((EUID == 0)) || private=(--no-allow-other)
    case $system in
    cellfs) limited "$CELLFS" mount "$data" "$mnt" ;;
    bindfs)
        limited bindfs --multithreaded --xattr-none "${private[@]}" "$data" "$mnt" \
            -o "kernel_cache,entry_timeout=$day,attr_timeout=$day,negative_timeout=$day"
        ;;
    esac
}

detach() {
    case $system in
    cellfs) limited "$CELLFS" umount "$mnt" ;;
    bindfs) limited fusermount3 -u "$mnt" ;;
    esac
}

drop_caches() {
    sync -f "$scratch"
    $can_drop_caches || return 0
    echo 3 >/proc/sys/vm/drop_caches
    # It is the data that should be cold, not the clients.
    rsync --version >/dev/null
    cat "$FSBENCH" >/dev/null
}

cold() {
    detach
    drop_caches
    attach
}

# Caches are dropped because ext4 without a journal creates slowly among inodes it has just freed.
empty() {
    [[ ! -d $home ]] || detach
    rm -rf --one-file-system "$home"
    mkdir -p "$data" "$mnt"
    drop_caches
    attach
    limited mkdir -p "$table"
}

# Workloads that change nothing share one table, which is marked by $home/filled.
filled() {
    [[ ! -e $home/filled ]] || return 0
    empty
    check create
    : >"$home/filled"
}

# check PHASE [TABLE]: runs fsbench untimed
check() {
    limited "$FSBENCH" "${2:-$table}" "$1" "$rows" >/dev/null
}

# ---- Measuring. A result is a line: WORKLOAD SYSTEM VALUE.

# Prints KIND COUNT, without the forgets, which come when the kernel pleases and get no reply.
requests() {
    [[ $system == cellfs ]] || return 0
    limited sed -nE '/forget"/d; s/^cellfs_fuse_requests_total\{kind="(.*)"\}/\1/p' "$mnt/.stats"
}

# timed COMMAND...: records cells a second, and the requests for each cell
timed() {
    local cells=$((rows * cells_per_row)) start us
    sync -f "$scratch"
    requests >"$scratch/before"
    start=$(now_us)
    limited "$@" >"$scratch/output"
    us=$(($(now_us) - start))
    # fsbench's own figure leaves out its preparations.
    [[ $1 != "$FSBENCH" ]] || us=$(awk -F'secs=' '{ printf "%.0f", $2 * 1e6 }' "$scratch/output")
    ((us)) || die "$workload is too short to time: raise ROWS"
    echo "$workload $system $((cells * 1000000 / us))" >>"$scratch/results"
    requests | paste - "$scratch/before" |
        awk -v name="$workload" -v cells="$cells" '{ print name, $1, ($2 - $4) / cells }' \
            >>"$scratch/requests"
}

# timed_phase PHASE [CLIENTS]
timed_phase() {
    timed "$FSBENCH" "$table" "$1" "$rows" "${2:-1}"
}

run_workload() {
    local rows=$ROWS back_up=(rsync -a --delete --modify-window=-1 "$table/" "$backup/")
    case $workload in
    create)
        empty
        timed_phase create
        check read
        ;;
    create-8)
        empty
        timed_phase create 8
        check read
        ;;
    create-fsync)
        rows=$(((ROWS + 9) / 10))
        empty
        timed_phase fsync
        check read
        ;;
    read-cold | walk-cold)
        filled
        cold
        timed_phase "${workload%-cold}"
        ;;
    read-warm | walk-warm)
        filled
        # Twice, since the kernel asks once more for the atime of what it has just fetched.
        check "${workload%-warm},${workload%-warm}"
        timed_phase "${workload%-warm}"
        ;;
    rsync-out)
        filled
        rm -rf "$backup"
        cold
        timed "${back_up[@]}"
        check read "$backup"
        ;;
    rsync-no-change)
        filled
        limited "${back_up[@]}"
        cold
        timed "${back_up[@]}" --itemize-changes
        ! grep -m 3 '^[^.]' "$scratch/output" || die "$system: rsync found changes"
        ;;
    bytes-on-disk)
        filled
        detach
        sync -f "$scratch"
        echo "$workload $system $(disk_bytes "$data")" >>"$scratch/results"
        attach
        ;;
    overwrite)
        filled
        rm "$home/filled"
        cold
        check read
        timed_phase overwrite
        check read-new
        ;;
    rsync-in)
        [[ -d $scratch/source ]] || { mkdir "$scratch/source" && check create "$scratch/source"; }
        empty
        check walk,read "$scratch/source"
        timed rsync -a "$scratch/source/" "$table/"
        check read
        ;;
    remove)
        empty
        check create
        timed_phase remove
        limited rmdir "$table"
        ;;
    esac
}

# ---- Running

: "${ROWS:=1500}" "${ROUNDS:=3}" "${WORKLOADS:=${all_workloads[*]}}"
need_counts ROWS ROUNDS
read -ra workloads <<<"${WORKLOADS//,/ }"
for workload in "${workloads[@]}"; do
    [[ " ${all_workloads[*]} " == *" $workload "* ]] ||
        die "'$workload' is not one of: ${all_workloads[*]}"
done
fuse_is_usable || exit
make_scratch "${TMPDIR:-/var/tmp}"
: >"$scratch/requests"

echo "$((ROWS * cells_per_row)) cells on $(df --output=fstype "$scratch" | tail -n 1)," \
    "$(nproc) cores, Linux $(uname -r), medians of $ROUNDS round(s)"
can_drop_caches=true
if [[ ! -w /proc/sys/vm/drop_caches ]]; then
    can_drop_caches=false
    echo "Only root can drop the kernel's caches: here, cold means no more than remounted."
fi

for ((round = 0; round < ROUNDS; round++)); do
    echo "round $((round + 1)) of $ROUNDS" >&2
    for workload in "${workloads[@]}"; do
        for turn in "${!systems[@]}"; do
            choose_system "${systems[(round + turn) % ${#systems[@]}]}"
            run_workload
        done
    done
done
awk -f tests/bench/mount_report.awk "$scratch/results" "$scratch/requests"
