#!/bin/bash
# For root: runs the other suites' main cases again as a user who is not root. That user gets a
# /dev/fuse of the usual mode, in a mount namespace of its own.
set -eu
here=$(dirname "$(realpath "$0")")
suites=(tree.sh tools.sh command.sh)

cases() { "$here/$1" --list | grep -v ^other_; }

if [[ ${1-} == --list ]]; then
    for suite in "${suites[@]}"; do cases "$suite"; done
    exit
elif [[ ${1-} != --inside ]]; then
    exec unshare --mount "$0" --inside
fi

# The checkout may lie where that user cannot read it.
copy=$(mktemp -d)
trap 'umount -l "$copy"; rmdir "$copy"' EXIT
mount -t tmpfs -o mode=755 tmpfs "$copy"
cp "$here"/*.sh "$(command -v "$CELLFS")" "$copy"
mknod -m 666 "$copy/fuse" c 10 229
mount --bind "$copy/fuse" /dev/fuse
chmod -R a+rX "$copy"
cd /
for suite in "${suites[@]}"; do
    mapfile -t names < <(cases "$suite")
    CELLFS=$copy/cellfs PATH=/usr/bin:/bin setpriv --reuid=65534 --regid=65534 --clear-groups \
        "$copy/$suite" "${names[@]}" || true
done | awk -v suites=${#suites[@]} '
    /^[0-9]+ passed, [0-9]+ failed$/ { passed += $1; failed += $3; suites--; next }
    { print }
    END { failed += suites; print passed + 0 " passed, " failed " failed"; exit failed > 0 }'
