# shellcheck shell=bash
# Sourced after lib.sh. Gives a script a fresh, minimal Debian 12 in $root.
#
# debootstrap runs once. Its result and every package that apt fetches are kept in $kept, and each
# script works on a copy. Mounts and processes live in namespaces of their own, and end with them.
# shellcheck disable=SC2154 # lib.sh sets $top, $kept and $scratch
suite=bookworm
root=$scratch/root

[ "$(id -u)" = 0 ] || die "this needs root, for debootstrap and chroot"
"$top/build-aux/install-missing" /usr/sbin/debootstrap:debootstrap

# The mirror that this machine's apt uses, unless ONNCC_MIRROR names one.
mirror() {
    # shellcheck disable=SC2016 # apt's own variable
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p
}

make_root() {
    local address=${ONNCC_MIRROR:-$(mirror)}
    mkdir -p "$kept/packages/partial"
    if [ ! -e "$kept/$suite" ]; then
        [ -n "$address" ] || die "apt knows no Debian mirror: run apt-get update, or set ONNCC_MIRROR"
        step "debootstrap $suite"
        debootstrap --variant=minbase --cache-dir="$kept/packages" $suite "$root" "$address" \
            >"$scratch/debootstrap.log" || die "debootstrap failed: $(tail "$scratch/debootstrap.log")"
        mv "$root" "$kept/$suite.new" && mv "$kept/$suite.new" "$kept/$suite"
    fi
    cp -a "$kept/$suite" "$root"
    cp -L /etc/hostname /etc/hosts /etc/resolv.conf "$root/etc"
    apt-config dump Acquire::{http,https,Check-Date,Check-Valid-Until} >"$root/etc/apt/apt.conf.d/50host"
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/throwaway"
    in_root useradd --create-home --shell /bin/bash user
    in_root apt-get update -qq
}

# in_root COMMAND...: as root, with none of this machine's variables.
in_root() {
    # shellcheck disable=SC2016 # for the inner shell
    unshare --mount --pid --fork --kill-child sh -euc '
        root=$1 packages=$2
        shift 2
        mount --bind "$root" "$root"
        mount -t proc proc "$root/proc"
        mount --rbind /sys "$root/sys"
        mount --rbind /dev "$root/dev"
        mount --bind "$packages" "$root/var/cache/apt/archives"
        chroot "$root" "$@"
        exit # this shell stays as the first process, which collects orphans' - "$root" "$kept/packages" \
        env -i HOME=/root PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
        ${http_proxy:+"http_proxy=$http_proxy"} "$@"
}

# in_root_as_user COMMAND...: in the home of a user who is not root.
in_root_as_user() {
    in_root setpriv --reuid user --regid user --init-groups --reset-env env --chdir /home/user "$@"
}
