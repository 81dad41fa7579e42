#!/bin/bash
# Runs every static check, also after one has failed. Usage: lint.sh [format|tidy|shell|layers]...
set -uo pipefail
. "$(dirname "$0")/lib.sh"

sources() {
    find engine region fs tools tests -name "$1" -print0 | sort -z
}

check_format() {
    sources '*.[ch]' | xargs -0 clang-format --dry-run --Werror
}

check_tidy() {
    local flags
    read -ra flags < <(MAKEFLAGS='' make -s source-flags)
    # The lines left out count what was found, and not shown, in system headers.
    sources '*.c' | xargs -0 -P "$(nproc)" -I{} clang-tidy --quiet {} -- "${flags[@]}" 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}

check_shell() {
    sources '*.sh' | xargs -0 shellcheck .ci/run
}

check_layers() {
    tools/layers.sh
}

(($#)) || set -- format tidy shell layers
failures=0
for check; do
    declare -F "check_$check" >/dev/null || die "'$check' is not one of: format tidy shell layers"
    if "check_$check"; then
        echo "lint $check: ok"
    else
        echo "lint $check: FAILED"
        failures=$((failures + 1))
    fi
done
((failures == 0))
