#!/usr/bin/env bash
# What goes into a release. tests/release builds and installs it.
# shellcheck source=tests/e2e/lib.sh
. "$(dirname "$0")/lib.sh"

test_the_tarball_has_every_file_of_the_repository() {
    [ -e "$top/.git" ] || skip "this is not a git checkout"
    git -C "$top" ls-files -z >tracked || skip "git cannot read the checkout"
    make -s -C "$build" distdir distdir="$PWD/tarball" >/dev/null
    (cd tarball && find . -type f -printf '%P\0') | sort -z >packed
    equal "$(sort -z tracked | comm -z -23 - packed | xargs -0)" ""
}

test_the_package_has_the_programs_version() {
    equal "$(sed -n '1s/ (\(.*\)).*/ \1/p' "$top/debian/changelog")" "$(onncc --version)"
}

run_tests
