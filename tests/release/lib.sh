# shellcheck shell=bash
# Sourced by each script of the release checklist. They test what is committed, not the working tree.
set -euo pipefail
export CONFIG_SHELL=/bin/sh # for speed, as in bootstrap
top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck disable=SC2034 # for root.sh
kept=${ONNCC_RELEASE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/onncc-release}
scratch=$(mktemp -d "${TMPDIR:-/tmp}/onncc-release.XXXXXX")
chmod 755 "$scratch"
mkdir "$scratch/home"

finish() {
    if [ "$1" = 0 ]; then
        rm -rf --one-file-system "$scratch"
        step "${0##*/} passed"
    else
        echo "${0##*/} failed; its files are in $scratch" >&2
    fi
}
trap 'finish $?' EXIT

step() {
    printf '\n== %s\n' "$*"
}

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# as_user COMMAND...: in the home folder $user_home, and never as root. Where root runs this and
# may mount, the checkout is also out of sight.
user_home=$scratch/home
as_user() {
    local own=(env --chdir "$user_home" -u ONNCC_CORPUS -u ONNCC_TEST_CACHE -u ONNCC_BUILD -u XDG_CACHE_HOME
        HOME="$user_home" TMPDIR=/tmp "$@")
    if [ "$(id -u)" != 0 ]; then
        "${own[@]}"
        return
    fi
    chown -R nobody: "$user_home"
    own=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "${own[@]}")
    if unshare --mount true 2>/dev/null; then
        # shellcheck disable=SC2016 # for the inner shell
        own=(unshare --mount sh -c 'mount -t tmpfs none "$0" && exec "$@"' "$top" "${own[@]}")
    fi
    "${own[@]}"
}

# try_without FOLDER: removes those sources from the user's home, and tries what is in ~/.local.
try_without() {
    step "no installed file names the folder of the build"
    ! grep -rlF "$user_home/$1" "$user_home/.local" || die "those do"
    step "the example, with the sources gone"
    rm -rf "${user_home:?}/$1"
    cp "$top/tests/release/try-installed" "$scratch"
    as_user "$scratch/try-installed" "$user_home/.local"
}

# Sets $tarball to that of the last commit.
make_tarball() {
    step "make dist"
    git clone --quiet "$top" "$scratch/clone"
    (cd "$scratch/clone" && ./bootstrap && ./configure --quiet && make -s dist) >"$scratch/dist.log" 2>&1 ||
        die "$(tail -n 30 "$scratch/dist.log")"
    tarball=$(echo "$scratch"/clone/onncc-*.tar.gz)
    ls "$tarball"
}
