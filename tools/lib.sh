# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the top of the source tree.
#   BUILD  the folder that make built into (default: build)

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
BUILD=$(realpath -m "${BUILD:-build}")
export CELLFS=$BUILD/cellfs FSBENCH=$BUILD/fsbench

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# need_counts NAME...: each of these variables holds a number above 0
need_counts() {
    local name
    for name; do
        [[ ${!name} =~ ^[1-9][0-9]*$ ]] || die "$name must be a number above 0, not '${!name}'"
    done
}

# Succeeds if this machine lets us mount. If not, it says how to get there.
fuse_is_usable() {
    local capabilities sys_admin=21
    capabilities=$(awk '$1 == "CapBnd:" { print $2 }' /proc/self/status)
    if [[ ! -c /dev/fuse ]]; then
        echo "There is no /dev/fuse, so nothing can be mounted. Run 'sudo modprobe fuse'."
    elif ! (: <>/dev/fuse) 2>/dev/null; then
        echo "/dev/fuse cannot be opened, so nothing can be mounted. Its usual mode is 666."
    elif ((!(16#$capabilities >> sys_admin & 1))); then
        echo "/dev/fuse is there, but mounting needs CAP_SYS_ADMIN, which has been taken away."
    else
        return 0
    fi >&2
    echo "Start a container with: --device /dev/fuse --cap-add SYS_ADMIN" \
        "--security-opt apparmor=unconfined" >&2
    return 1
}

# make_scratch PARENT: makes the folder $scratch, which is unmounted and removed on any exit
make_scratch() {
    scratch=$(mktemp -d "$(realpath "$1")/cellfs.XXXXXX") || exit
    trap remove_scratch EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 143' TERM
}

remove_scratch() {
    local mountpoint
    trap '' HUP INT TERM
    cd /
    while read -r mountpoint; do
        printf -v mountpoint %b "$mountpoint"
        [[ $mountpoint == "$scratch"/* ]] || continue
        timeout -k 1 60 "$CELLFS" umount "$mountpoint" 2>/dev/null ||
            fusermount3 -uz "$mountpoint" || true
    done < <(findmnt --raw --noheadings --output TARGET)
    rm -rf --one-file-system "$scratch"
}

# limited COMMAND...: gives up after STEP_TIMEOUT seconds, so that a hung mount ends the run
limited() {
    timeout --foreground -k 5 "${STEP_TIMEOUT:-3600}" "$@"
}

now_us() {
    echo "${EPOCHREALTIME//[!0-9]/}"
}

disk_bytes() {
    du -s --block-size=1 "$1" | cut -f1
}

# Appends the process's RssAnon, in KiB, to $scratch/samples until that file or the process goes.
sample_memory() {
    while [[ -e $scratch/samples && $(<"/proc/$1/status") =~ RssAnon:[[:space:]]*([0-9]+) ]]; do
        echo "${BASH_REMATCH[1]}"
        sleep 0.05
    done >>"$scratch/samples" 2>/dev/null
}

# watched NAME STORE COMMAND...: runs the command, and prints its time and the peak anonymous memory
# of the store's daemon. $peak_kib is the highest so far.
watched() {
    local name=$1 store=$2 pid sampler start ms kib
    shift 2
    pid=$(cut -d' ' -f1 "$store/mounted")
    : >"$scratch/samples"
    sample_memory "$pid" &
    sampler=$!
    until [[ -s $scratch/samples ]]; do
        kill -0 "$pid" || die "the daemon of $store has gone"
        sleep 0.01
    done
    start=$(now_us)
    "$@"
    ms=$((($(now_us) - start) / 1000))
    kib=$(sort -n "$scratch/samples" | tail -n 1)
    rm "$scratch/samples"
    wait "$sampler" || true # It fails if the command ended the daemon.
    peak_kib=$((kib > ${peak_kib:-0} ? kib : ${peak_kib:-0}))
    printf '%-24s %6d.%d s %6d MiB\n' "$name" $((ms / 1000)) $((ms % 1000 / 100)) $((kib / 1024))
}
