#!/bin/bash
# What survives kill -9, a full disk and a disk that hangs.
# shellcheck disable=SC2016 source-path=SCRIPTDIR
CASE_TIMEOUT=${CASE_TIMEOUT:-90}
. "$(dirname "$0")/lib.sh"

# Each writer notes, outside the mount, every write whose close has returned.
case_kill_under_writers_loses_no_closed_write() {
    local round
    remount -o memory=16M
    cat >"$W/writer.py" <<'PY'
import os, random, sys
table, notes, name = sys.argv[1:]
def value(i):
    rng = random.Random(f"{name} {i}")
    return rng.randbytes(rng.choice([10, 100, 5000, 70000, 600000]))
def write(path, flags, data):
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | flags)
    os.write(fd, data)
    os.close(fd)
family = f"{table}/{name}/f"
if not os.path.exists(notes):
    with open(notes, "w", 1) as out:
        try:
            os.makedirs(family)
            for i in range(10**6):
                write(f"{family}/c{i}", os.O_TRUNC, value(i))
                write(f"{family}/latest", os.O_TRUNC, b"%d" % i)
                write(f"{family}/log", os.O_APPEND, b"%d\n" % i)
                print(i, file=out)
        except OSError:
            sys.exit()
done = len(open(notes).readlines())
for i in range(done):
    assert open(f"{family}/c{i}", "rb").read() == value(i), i
assert int(open(f"{family}/latest").read()) in (done - 1, done)
assert list(map(int, open(f"{family}/log"))) in (list(range(done)), list(range(done + 1)))
PY
    noted() { [[ -e $W/$1 ]] && (($(wc -l <"$W/$1") >= $2)); }
    for round in 1 2 3 4; do
        for name in "$round"{a,b,c}; do python3 "$W/writer.py" "$T" "$W/$name" "$name" & done
        for name in "$round"{a,b,c}; do eventually noted "$name" $((round * 23)); done
        kill -KILL "$(daemon)"
        wait
        cd /
        store mnt -o memory=16M
    done
    for name in {1..4}{a,b,c}; do python3 "$W/writer.py" "$T" "$W/$name" "$name"; done
}

case_kill_between_two_closes_keeps_the_first() {
    put c old
    exec 3>c 4>"$T/.schema" 5>untouched
    /bin/echo first >&3
    /bin/echo "{NAME => 'f', VERSIONS => 7}" >&4
    crash
    eq 'first|old' "$(versions c)"
    eq "{NAME => 'f', VERSIONS => 7}" "$(cat "$T/.schema")"
    eq 'c c@TS' "$(names)"
}

case_kill_after_truncation_keeps_the_old_version() {
    put c old
    exec 3>c
    /bin/true
    crash
    eq old "$(versions c)"
}

case_kill_brings_back_no_write_that_lost() {
    exec 3>beaten 4>deleted 5>moved
    /bin/echo early >&3
    /bin/echo early >&4
    /bin/echo a >&5
    put beaten late
    rm deleted
    mv moved there
    /bin/echo b >&5
    crash
    eq 'beaten there' "$(names)"
    eq 'late,a b' "$(versions beaten),$(versions there)"
}

case_kill_costs_a_long_append_little() {
    put log start
    python3 -c '
import os, signal
os.write(os.open("log", os.O_WRONLY | os.O_APPEND), b"never closed\n")
signal.pause()' &
    eventually grep -qs 'never closed' "$W"/mnt.data/[0-9]*.log
    crash
    eq 'start never closed|start' "$(versions log)"
}

case_dead_mount_can_be_unmounted() {
    put c x
    kill -KILL "$(daemon)"
    cd /
    "$CELLFS" umount "$M"
    store mnt
    eq x "$(cat "$F/c")"
}

case_damaged_log_is_refused_by_name() {
    local log at
    put c needle
    sync c
    put d later
    kill -KILL "$(daemon)"
    cd /
    log=$(grep -l needle "$W"/mnt.data/[0-9]*.log)
    at=$(grep -abo -m1 needle "$log" | head -n1 | cut -d: -f1)
    printf X | dd of="$log" bs=1 seek="$at" conv=notrunc status=none
    refused "damaged or incomplete after offset" store mnt
}

case_full_disk_is_an_error_and_keeps_the_old_version() {
    needs_root
    local small=$W/small/default/t/r/f i=0
    mkdir "$W/small.data"
    mount -t tmpfs -o size=12m tmpfs "$W/small.data"
    store small
    mkdir -p "$small"
    put "$small/c" old
    put "$small/log" kept
    head -c 20M /dev/urandom >"$W/big"
    refused 'No space left' cp "$W/big" "$small/c"
    eq old "$(versions "$small/c")"
    while dd if="$W/big" of="$small/fill$((++i))" bs=20k count=1 2>"$W/error"; do :; done
    grep -q 'No space left' "$W/error"
    cmp -n 20480 "$W/big" "$small/fill$((i - 1))"
    rm "$small/fill1"
    "$CELLFS" umount "$W/small"
    mount -o remount,size=64m "$W/small.data"
    store small
    eq 'old kept' "$(cat "$small/c" "$small/log" | paste -sd' ')"
    [[ ! -e $small/fill1 ]]
    cmp -n 20480 "$W/big" "$small/fill2"
}

# The store lies on a file system that is stopped, so every call to its disk hangs.
case_hung_disk_stalls_only_who_needs_it() {
    local slow=$W/slow/default/t disk pid
    mkdir "$W/disk" "$W/slow.data"
    bindfs -f --no-allow-other "$W/disk" "$W/slow.data" &
    disk=$!
    eventually mountpoint -q "$W/slow.data"
    store slow
    mkdir -p "$slow/hot/f"
    put "$slow/hot/f/a" 1
    put "$slow/hot/f/b" in-memory
    cat "$slow/hot/f/a" >/dev/null
    pid=$(daemon slow)
    kill -STOP $disk
    sync "$slow/hot/f/a" &
    eventually grep -qs request_wait_answer "/proc/$!/wchan"
    eventually grep -qs request_wait_answer "/proc/$pid"/task/*/wchan
    eq in-memory "$(cat "$slow/hot/f/b")"
    eq 'a b' "$(names "$slow/hot/f")"
    kill -0 $!
    kill -CONT $disk
    wait $!
    "$CELLFS" umount "$W/slow"
    fusermount3 -u "$W/slow.data"
}

main "$@"
