#!/bin/bash
# A short tour in a temporary mount. On a terminal it ends in a shell inside that mount.
# shellcheck disable=SC2016 # Commands are quoted so that they are shown before they are expanded.
set -euo pipefail
. "$(dirname "$0")/lib.sh"

bold='' plain=''
if [[ -t 1 && ${TERM:-dumb} != dumb && -z ${NO_COLOR-} ]]; then bold=$'\e[1m' plain=$'\e[0m'; fi

say() {
    printf '\n%s# %s%s\n' "$bold" "$*" "$plain"
}

# show COMMAND: prints it as if typed, and runs it
show() {
    printf '$ %s\n' "${1//$'\n'/$'\n'> }"
    eval "$1" || die "that command failed"
}

fuse_is_usable || exit
make_scratch "${TMPDIR:-/tmp}"
PATH=$BUILD:$PATH
cd "$scratch"

say 'Mount a new store. A path is namespace/table/row/family/qualifier.'
show 'cellfs mount store db'
show 'mkdir -p db/default/users/{001,002,003}/info'
show 'cd db/default/users'
show 'echo Ada > 001/info/name;   echo London > 001/info/city'
show 'echo Grace > 002/info/name; echo Arlington > 002/info/city'
show 'echo Alan > 003/info/name;  echo London > 003/info/city'
show 'grep -r . *'

say 'A cell keeps its older versions beside it, as name@timestamp.'
show 'echo Cambridge > 003/info/city'
show 'echo Manchester > 003/info/city'
show 'grep . 003/info/city*'

say 'Any script is a client.'
show 'for row in *; do
    echo "$(cat $row/info/name)@example.org" | tr A-Z a-z > $row/info/email
done'
show 'cat */info/email'

say 'A backup is a copy of the tree.'
show 'cd ../../..'
show 'mountpoint -q db && rsync -a --delete --modify-window=-1 db/ backup/'
show 'ls backup/default/users/003/info'

say 'Restore it into a second store: the same cells, versions and timestamps.'
show 'cellfs mount store2 db2'
show 'rsync -a backup/ db2/'
show 'diff -r db db2 && echo identical'
show 'cellfs umount db2'

if [[ -t 0 && -t 1 ]]; then
    say 'Your turn: this shell is inside the mount. Type exit to unmount and remove it all.'
    # Its status is that of the last command typed, which says nothing about the demo.
    (cd db/default/users && HISTFILE='' PS1='cellfs:\W\$ ' exec bash --norc -i) || true
fi

say 'Unmount.'
show 'cellfs umount db'
