#!/bin/bash
# The corners of docs/tree.md: limits, caches, long names, open files that are renamed.
# shellcheck disable=SC2016 source-path=SCRIPTDIR
CASE_TIMEOUT=${CASE_TIMEOUT:-90}
. "$(dirname "$0")/lib.sh"

repeat() { printf "%$2s" '' | sed "s/ /$1/g"; }

case_value_limit() {
    put c old
    put log old
    refused 'too large' truncate -s $((2 ** 30 + 1)) c
    refused 'too large' dd if=/dev/zero of=c bs=2 count=1 seek=$((2 ** 29)) conv=notrunc
    eq old "$(versions c)"
    truncate -s $((2 ** 30 - 2)) log
    refused 'too large' dash -c 'exec >>log; printf a; /bin/echo too long'
    eq "$((2 ** 30 - 1)) a" "$(stat -c %s log) $(tail -c 1 log)"
}

case_key_limit() {
    python3 - "$T" <<'PY'
import errno, os, sys
def make(size):
    os.chdir(sys.argv[1])
    while size > 255:
        os.makedirs("k" * 250 + "%+", exist_ok=True)
        os.chdir("k" * 250 + "%+")
        size -= 250
    os.mkdir("k" * size)
make(32767)
try:
    make(32768)
    raise SystemExit("no error")
except OSError as error:
    assert error.errno == errno.ENAMETOOLONG, error
PY
    remount
    eq 1 "$(find "$T" -name "$(repeat k 17)" | wc -l)"
}

case_large_value_edited_in_place() {
    local file
    head -c 3000000 /dev/urandom >"$W/model"
    cp "$W/model" c
    for file in c "$W/model"; do
        printf middle | dd of="$file" bs=1 seek=1048573 conv=notrunc status=none
        echo end >>"$file"
        printf far | dd of="$file" bs=1 seek=5000000 conv=notrunc status=none
        truncate -s 4500000 "$file"
    done
    chmod 600 c
    mv c d
    crash
    cmp "$W/model" d
}

case_append_loop_costs_its_length() {
    local i line
    line=$(repeat x 199)
    for ((i = 0; i < 4000; i++)); do echo "$line" >>log; done
    eq 800000 "$(wc -c <log)"
    # Logging each version whole would take 1.6 GB.
    (($(du -sk "$W/mnt.data" | cut -f1) < 30000))
}

case_long_names_of_every_shape() {
    python3 - <<'PY'
import os
def path(name):
    name, parts = name.encode(), []
    while len(name) > 255:
        cut = 250
        while name[cut] & 0xC0 == 0x80:
            cut += 1
        parts.append(name[:cut] + b"%+")
        name = name[cut:]
    return b"/".join(parts + [name])
names = ["q" * n for n in (240, 245, 249, 250, 251, 255, 256, 505, 506)]
names += ["q" * n + "%2F" * 9 for n in (247, 248, 249, 250)] + ["张" * 90, "x" + "张" * 90]
names += ["a%2F" + "b" * 260, "a%2F" + "b" * 260 + "%zz", "a0", "q" * 253 + "%00"]
wanted = set()
for name in names:
    for each in (name + "@1700000000000", name):
        os.makedirs(os.path.dirname(path(each)) or ".", exist_ok=True)
        with open(path(each), "w") as file:
            file.write(each)
        wanted.add(b"./" + path(each))
found = [os.path.join(top, name) for top, _, files in os.walk(b".") for name in files]
assert sorted(found) == sorted(wanted), set(found) ^ wanted
PY
    store new
    rsync -a "$M/" "$W/backup/"
    rsync -a "$W/backup/" "$W/new/"
    same <(snapshot "$M") <(snapshot "$W/new")
    mkdir "$W/out"
    local name
    name=$(repeat q 255)
    mv "$name" "${name:0:250}%+" "$W/out"
    eq "$name@1700000000000" "$(cat "$W/out/${name:0:250}%+/qqqqq@1700000000000")"
    rm -r ./*
    eq '' "$(names)"
}

case_cell_being_created_is_an_empty_file() {
    put b x
    exec 3>a 4>c
    /bin/echo text >&3
    eq 'a b c' "$(names)"
    eq '0 ' "$(stat -c %s a) $(cat a)"
    rm b
    refused 'not empty' rmdir "$F"
    exec 3>&-
    eq text "$(cat a)"
}

case_cached_listing_shows_each_change() {
    python3 - <<'PY'
import os, subprocess
folder = os.open(".", os.O_RDONLY)
def listed():
    assert os.listdir(folder) == os.listdir(".") == os.listdir(".")
    return [name.split("@")[0] for name in os.listdir(folder)]
for count in (1, 2, 3, 3):
    subprocess.run("echo x >c", shell=True, check=True)
    assert listed() == ["c"] * count
subprocess.run("rm c", shell=True, check=True)
assert listed() == []
PY
}

case_stat_follows_a_newer_sibling_at_once() {
    local i
    put c@1 x
    for ((i = 2; i < 300; i++)); do
        printf "%${i}s" '' >"c@$i"
        [[ c -nt c@$((i - 1)) ]] || fail "round $i: the plain name is stale"
    done
}

case_inode_numbers_follow_names() {
    put c 1
    local before
    before=$(stat -c %i c)
    put c 2
    eq "$before" "$(stat -c %i c)"
    cp c@* c
    eq '1|2|1' "$(versions c)"
    cd /
    mv "$T/r" "$T/s"
    mkdir -p "$F"
    put "$F/c" other
    cp "$T/s/f/c" "$F/c"
    eq '1|other' "$(versions "$F/c")"
}

case_open_file_follows_renames() {
    put target old
    exec 3>c
    echo a >&3
    mv c target
    eq 'a|old' "$(versions target)"
    echo b >&3
    mv "$T/r" "$T/s"
    echo c >&3
    exec 3>&-
    eq 'a b c|old' "$(versions "$T/s/f/target")"
    eq s "$(names "$T")"
}

case_rename_across_tables_and_limits() {
    mkdir -p "$M/default/u/r/f" "$M/default/brief/r/f"
    put "$M/default/brief/.schema" "{NAME => 'f', TTL => 3600}"
    local i
    for i in 1 2 3 4 5; do put "c@$i" "v$i"; done
    mv c "$M/default/u/r/f/"
    eq 'v5|v4|v3|v2|v1' "$(versions "$M/default/u/r/f/c")"
    mv "$M/default/u/r/f/c" "$M/default/brief/r/f/"
    eq v5 "$(versions "$M/default/brief/r/f/c")"
    mkdir -p "$T/full/f"
    refused 'not empty' mv -T "$T/r" "$T/full"
    mv "$M/default/brief" "$M/default/moved"
    eq v5 "$(cat "$M/default/moved/r/f/c")"
}

# rm sorts so many names by inode number, and the mount cannot remember every cell that has gone.
case_rm_of_a_wide_family_with_history() {
    python3 -c '
for i in range(50000):
    for _ in range(2):
        with open(f"c{i}", "w") as file:
            file.write("x")'
    cd /
    rm -r "$F"
    eq '' "$(names "$T/r")"
}

case_mv_star_within_the_mount() {
    put c 1 2 3
    mkdir "$T/r/g"
    mv ./* "$T/r/g/"
    eq ',3|2|1' "$(names),$(versions "$T/r/g/c")"
    cd "$T/r/g"
    mv "$(compgen -G 'c@*' | sort | head -n 1)" c
    eq '1|3|2' "$(versions c)"
}

case_truncate_by_name_leaves_no_old_bytes() {
    put c hello-secret
    exec 3<c
    python3 -c 'import os; os.truncate("c", 0)'
    printf X 1<>c
    eq 'X hello-secret' "$(cat c) $(cat <&3)"
}

case_appender_follows_a_cell_that_was_saved_over() {
    put c 1
    exec 3>>c
    echo a >&3
    sed -i s/1/2/ c
    mv c d
    echo b >&3
    exec 3>&-
    eq 'd d@TS d@TS' "$(names)"
    eq '2 a b' "$(paste -sd' ' d)"
}

case_refused_mtime_ends_with_its_version() {
    put "$T/.schema" "{NAME => 'f', VERSIONS => 2}"
    put d 1 2
    put c 1 2
    touch -d @5 c
    put c precious
    refused 'out of range' mv c d@5000
}

case_newest_answers_to_the_time_it_was_given() {
    put c x
    python3 -c 'import os; os.utime("c", (5, 5)); os.stat("c@5000")'
}

case_same_bytes_add_no_version() {
    put "$W/same" x
    touch -d @5 "$W/same"
    put c x
    cp -p "$W/same" tmp
    chmod 600 tmp
    mv tmp c
    eq 'x 600' "$(versions c) $(stat -c %a c)"
}

case_departed_siblings_are_one_process_only() {
    put c@1000 old
    put c new
    python3 -c '
import os, subprocess
os.unlink("c")
assert open("c@1000").read() == "old\n"
assert subprocess.run(["test", "-e", "c@1000"]).returncode == 1
assert os.listdir() == []
os.unlink("c@1000")
assert not os.path.exists("c@1000")'
}

case_namespaces_and_tables() {
    refused 'Invalid argument' mkdir "$M/hbase"
    refused 'Invalid argument' mkdir "$M/default/.hidden"
    refused 'Invalid argument' mkdir "$T/r/a%2Fb"
    refused 'not permitted' touch "$M/file"
    refused 'not empty' rmdir "$M/default"
    mkdir "$T/sedabcdef"
    chmod 700 "$T"
    touch -d @5 "$T"
    put "$T/.schema" "{NAME => 'f', VERSIONS => 9}"
    cd /
    rmdir "$F" "$T/r" "$T/sedabcdef" "$T" "$M/default"
    remount
    eq '' "$(names "$M")"
    mkdir -p "$F"
    eq r "$(names "$T")"
}

case_ttl_set_later_reaches_cached_names() {
    put c@1000 old
    eq 'c old' "$(names) $(cat c)"
    put "$T/.schema" "{NAME => 'f', TTL => 60}"
    eq '' "$(names)"
    refused 'No such file' stat c
    rm "$T/.schema"
    eq '' "$(names)"
}

case_regions_split_under_a_listing() {
    mkdir "$M/default/big"
    put "$M/default/big/.schema" "{MAX_FILESIZE => 50000, MEMSTORE_FLUSHSIZE => 30000} {NAME => 'f'}"
    "$FSBENCH" "$M/default/big" create,list,read,overwrite,walk,read-new 1500 3 >/dev/null
    (($(metric flushes_total) > 10))
    crash
    "$FSBENCH" "$M/default/big" read-new,remove 1500 3 >/dev/null
    eq .schema "$(names "$M/default/big")"
}

case_kernel_forgets_past_the_budget() {
    remount -o memory=16M
    mkdir "$M/default/big"
    "$FSBENCH" "$M/default/big" create,walk 6000 >/dev/null
    # 42,000 names were seen. The nodes' share of the budget is 3/32.
    within_budget() { (($(metric node_bytes) <= 16 * 1024 * 1024 * 3 / 32)); }
    eventually within_budget
    eq "$F" "$(env pwd -P)"
}

# Speed follows from these, and they do not depend on timing.
case_requests_for_each_cell() {
    mkdir "$M/default/big"
    requests() { awk '/^cellfs_fuse_requests/ && !/forget|getattr/ { n += $2 } END { print n }' "$M/.stats"; }
    tenths() {
        local before
        before=$(requests)
        "$FSBENCH" "$M/default/big" "$1" 200 >/dev/null
        echo $((($(requests) - before) / 100))
    }
    eq 58 "$(tenths create)"
    remount
    eq '34 20' "$(tenths read) $(tenths read)"
    remount
    eq '18 8 40' "$(tenths walk) $(tenths walk) $(tenths overwrite)"
}

main "$@"
