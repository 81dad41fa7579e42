#!/bin/bash
# The tree under other programs than coreutils: busybox, Python, editors.
# shellcheck disable=SC2016 source-path=SCRIPTDIR
. "$(dirname "$0")/lib.sh"

restored_by() {
    sample
    store new
    rsync -a "$M/" "$W/backup/"
    "$@"
    same <(snapshot "$M") <(snapshot "$W/new")
}

case_restore_one_file_at_a_time_in_reverse() {
    each() {
        cd "$W/backup"
        find . -type d -exec mkdir -p "$W/new/{}" \;
        find . -type f | sort -r | while read -r file; do cp -p "$file" "$W/new/$file"; done
    }
    restored_by each
}

case_restore_with_python_in_reverse() {
    restored_by python3 -c '
import os, shutil, sys
for folder, _, files in os.walk(sys.argv[1]):
    to = folder.replace(*sys.argv[1:])
    os.makedirs(to, exist_ok=True)
    for name in sorted(files, reverse=True):
        shutil.copy2(f"{folder}/{name}", f"{to}/{name}")' "$W/backup" "$W/new"
}

case_restore_with_rsync_inplace() { restored_by rsync -a --inplace "$W/backup/" "$W/new/"; }

case_restore_of_expired_versions_succeeds() {
    mkdir -p "$W/backup/default/t/r/f"
    put "$W/backup/default/t/.schema" "{NAME => 'f', VERSIONS => 3, TTL => 3600}"
    put "$W/backup/default/t/r/f/c" new
    put "$W/backup/default/t/r/f/c@1000" old
    touch -d @2 "$W/backup/default/t/r/f/c"
    touch -d @1 "$W/backup/default/t/r/f/c@1000"
    rsync -a "$W/backup/" "$M/"
    rsync -a "$W/backup/" "$M/"
    eq new "$(versions c)"
}

case_busybox_edits() {
    busybox sh -ec '
        echo one >c
        busybox sed -i s/one/two/ c
        echo more | busybox tee -a c >/dev/null
        busybox cp c d
        busybox mv d e
        busybox truncate -s 3 e'
    eq 'two more|two|one' "$(versions c)"
    eq 'two|two more' "$(versions e)"
    eq 'c e' "$(busybox ls | grep -v @ | paste -sd' ')"
    cd /
    busybox rm -r "$T/r"
    eq '' "$(names "$T")"
}

case_busybox_copies_keep_every_value() {
    local i
    for i in 1 2 3 4 5; do put "c@170000000${i}000" "v$i"; done
    store by_cp
    store by_tar
    busybox cp -a "$M/default" "$W/backup"
    busybox cp -a "$W/backup/t" "$W/by_cp/default/"
    busybox tar -C "$W/backup" -c t | busybox tar -C "$W/by_tar/default" -x
    eq 'v5|v4|v3|v2|v1' "$(versions "$W/by_cp/default/t/r/f/c")"
    eq 'v5|v4|v3|v2|v1' "$(versions "$W/by_tar/default/t/r/f/c")"
}

case_install_and_tee() {
    put c one
    put "$W/new" two
    install -m 600 "$W/new" c
    echo three | tee c d >/dev/null
    eq 'three|two|one' "$(versions c)"
    eq 'three 600' "$(cat d) $(stat -c %a c)"
}

case_sed_with_a_backup() {
    put c one two
    sed -i.bak s/two/three/ c
    eq 'three|two|one,two|one' "$(versions c),$(versions c.bak)"
    sed -i.bak s/three/four/ c
    eq 'four|three|two,three|two|one' "$(versions c),$(versions c.bak)"
}

case_vim_keeps_history_whatever_it_calls_its_backup() {
    local name long
    long=$(printf 'a%.0s' {1..252})
    put taken~ other
    for name in me%40163 %2E taken "$long"; do
        put "$name" 1 2
        vim -u NONE -N -n -es -c 'set backupskip= writebackup' -c 's/^/E/' -c wq -- "$name"
    done
    eq 'E2|2|1 E2|2|1 E2|2|1' "$(versions me%40163) $(versions %2E) $(versions taken)"
    eq '1 2' "$(cat "${long:0:250}%+"/* | paste -sd' ')"
}

case_plain_cp_loses_no_version() {
    mkdir "$W/from"
    put "$W/from/c" 4
    local i
    for i in 1 2 3; do put "$W/from/c@$i" "$i"; done
    cp "$W/from"/c@* "$W/from/c" .
    eq '4|3|2|1' "$(versions c)"
}

case_rollback_of_an_open_table_is_repeatable() {
    put c 1 2 3
    rsync -a "$M/" "$W/backup/"
    put c 4
    for _ in 1 2; do
        rsync -a --modify-window=-1 "$W/backup/" "$M/"
        eq '3|4|3|2|1' "$(versions c)"
    done
}

case_lock_keeps_what_was_written_before_it() {
    put c 0
    exec 9>c 8>d
    printf AAAA >&9
    put c bbbbbbbbbbbb
    put d a-long-value
    flock 9
    flock 8
    echo CC >&9
    echo B >&8
    exec 9>&- 8>&-
    eq 'AAAACC B' "$(cat c) $(cat d)"
}

case_schema_appends_lose_nothing() {
    put "$T/.schema" "{NAME => 'f'}"
    exec 3>>"$T/.schema"
    echo "{NAME => 'g'}" >&3
    echo "{NAME => 'h'}" >>"$T/.schema"
    exec 3>&-
    eq fgh "$(cut -d"'" -f2 "$T/.schema" | tr -d '\n')"
    refused 'Invalid argument' sed -i.bak s/VERSIONS/VERSOINS/ "$T/.schema"
    same "$T/.schema.bak" "$T/.schema"
}

case_gzip_and_back() {
    put c text
    gzip c
    gunzip c.gz
    eq 'c text' "$(names) $(cat c)"
}

case_dev_stdout_is_the_same_open() {
    put c old
    { echo a; echo b >>/dev/stdout; } >c
    eq 'a b|old' "$(versions c)"
    eq 'a b' "$(paste -sd' ' /dev/stdin <c)"
}

case_schema_with_editors() {
    put "$T/.schema" "{NAME => 'f', VERSIONS => 4}"
    vim -es -u DEFAULTS -i NONE -c 'set backupskip= backup' -c s/4/5/ -c wq "$T/.schema"
    eq "{NAME => 'f', VERSIONS => 5}" "$(cat "$T/.schema")"
    sed -i.bak s/5/6/ "$T/.schema"
    eq "{NAME => 'f', VERSIONS => 6}" "$(cat "$T/.schema")"
    eq "{NAME => 'f', VERSIONS => 5}" "$(cat "$T/.schema.bak")"
    echo "{NAME => 'g'}" >>"$T/.schema"
    refused 'Invalid argument' sed -i s/6/six/ "$T/.schema"
    eq '6 3' "$(grep -o '[0-9]' "$T/.schema" | paste -sd' ')"
    remount
    eq '.schema r' "$(names "$T")"
}

case_schema_as_windows_saves_it() {
    printf '\xef\xbb\xbf# notes\r\n\r\n{ name => "f", versions => 5, }' >"$T/.schema"
    eq "{NAME => 'f', VERSIONS => 5}" "$(cat "$T/.schema")"
}

case_python_files() {
    python3 - <<'PY'
import mmap, os, pathlib, tempfile, threading
cell = pathlib.Path("c")
cell.write_text("one")
with open("c", "r+b", 0) as file:
    file.seek(0, os.SEEK_END)
    file.write(b" two")
    sizes = []
    other = threading.Thread(target=lambda: sizes.append(os.fstat(file.fileno()).st_size))
    other.start(), other.join()
    assert sizes == [7], sizes
with open("c", "a+") as file:
    file.write(" three")
    file.seek(0)
    assert file.read() == "one two three"
with open("c", "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as view:
    with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as new:
        new.write("replaced")
    os.replace(new.name, "c")
    assert view[:] == b"one two three"
os.truncate("c", 4)
assert cell.read_text() == "repl"
PY
    eq 'repl|replaced|one two three' "$(versions c)"
}

case_python_counts_under_flock() {
    put n 0
    for _ in 1 2 3 4; do
        python3 -c '
import fcntl
for _ in range(25):
    with open("n", "r+") as file:
        for _ in range(2):
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            count = int(file.read())
            file.seek(0)
            file.write(str(count + 1))
            file.truncate()
            file.flush()
            fcntl.flock(file, fcntl.LOCK_UN)' &
    done
    wait
    eq 200 "$(cat n)"
}

case_lock_file_that_is_created_loses_no_append() {
    flock c sh -c 'echo a >>c'
    eq a "$(versions c)"
    exec 3<c 4<c
    flock -s 3
    flock -s -n 4
    refused '' flock -n c true
}

main "$@"
