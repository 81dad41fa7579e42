#!/bin/bash
# Many programs at once on few names. STRESS_STEPS sets how long; SEED, which steps.
# shellcheck disable=SC2016 source-path=SCRIPTDIR
CASE_TIMEOUT=${CASE_TIMEOUT:-120}
. "$(dirname "$0")/lib.sh"

# Each value says how long it is, so a reader can tell a whole version from anything else. Any step
# may lose a race for a name, but none may fail in another way.
case_racing_programs_see_whole_versions() {
    local i pids=()
    remount -o memory=16M
    cat >"$W/racer.py" <<'PY'
import errno, fcntl, os, random, sys
table, seed, steps = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
rng = random.Random(seed)
LOST_RACE = {errno.ENOENT, errno.EEXIST, errno.ENOTEMPTY}
def row(): return f"{table}/row{rng.randrange(3)}"
def family(): return f"{row()}/{rng.choice('fg')}"
def cell(): return f"{family()}/{rng.choice('abc')}"
def name(): return cell() + rng.choice(["", "", "", f"@{rng.randrange(1, 5)}"])
def value():
    size = rng.choice([16, 16, 100, 5000, 20000, 300000])
    return b"%8d" % size + rng.randbytes(1) * (size - 8)
def check(data):
    # A rename shows what an open file has written so far.
    assert not data or (len(data) in (9, 200000, int(data[:8])) and len(set(data[8:])) == 1), data[:20]
def write(path=None, mode="wb"):
    data = value()
    with open(path or name(), mode, 0) as file:
        file.write(data[:9])
        file.write(data[9:200000])
        file.write(data[200000:])
        if rng.random() < 0.05:
            os.fsync(file.fileno())
def read():
    with open(name(), "rb", 0) as file:
        size = os.fstat(file.fileno()).st_size
        data = file.read()
        assert len(data) == size, (len(data), size)
        check(data)
def save():
    target = cell()
    write(f"{target}.{seed}", "wb")
    os.rename(f"{target}.{seed}", target)
def lock():
    with open(cell(), "r+b", 0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        check(file.read())
def walk():
    folder = family()
    names = os.listdir(folder)
    assert len(set(names)) == len(names), names
    for each in names:
        os.stat(f"{folder}/{each}")
def empty():
    folder = family()
    for each in os.listdir(folder):
        os.unlink(f"{folder}/{each}")
    os.rmdir(folder)
    os.rmdir(os.path.dirname(folder))
actions = [write] * 6 + [read] * 8 + [
    save, lock, walk, empty,
    lambda: write(mode="xb"),
    lambda: os.makedirs(family(), exist_ok=True),
    lambda: os.makedirs(family(), exist_ok=True),
    lambda: os.unlink(name()),
    lambda: os.rename(name(), name()),
    lambda: os.rename(row(), row()),
    lambda: os.chmod(name(), rng.choice([0o600, 0o644])),
    lambda: os.utime(name(), (1, rng.randrange(2 * 10**9))),
    lambda: os.stat(name()),
]
for _ in range(steps):
    try:
        rng.choice(actions)()
    except OSError as error:
        if error.errno not in LOST_RACE:
            raise
PY
    for i in 1 2 3 4 5; do
        python3 "$W/racer.py" "$T" $((${SEED:-1} * 10 + i)) "${STRESS_STEPS:-10000}" &
        pids+=($!)
    done
    for i in "${pids[@]}"; do wait "$i"; done
    # What the kernel has cached must be what is stored.
    snapshot "$M" >"$W/cached"
    crash
    same "$W/cached" <(snapshot "$M")
}

main "$@"
