#!/bin/sh
# Installs those of the named Debian packages that are missing.
set -eu

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian, so nothing is installed for you. The build needs: $*" >&2
  exit 0
fi

missing=
for package in "$@"; do
  if ! dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
    grep -qx installed; then
    missing="$missing $package"
  fi
done
[ -n "$missing" ] || exit 0

as_root=
if [ "$(id -u)" != 0 ]; then
  if ! command -v sudo >/dev/null; then
    echo "Packages are missing. As root, run: apt-get install$missing" >&2
    exit 1
  fi
  as_root=sudo
fi

# An unrelated source that is out of order must not stop the build.
update() {
  $as_root apt-get update -qq || echo "Some package lists could not be updated; going on." >&2
}

mirror_of() {
  # shellcheck disable=SC2016
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $1" | head -n 1
}

# Debian 12 has LLVM 22 in its security suite. The installer turns that on, but debootstrap does not.
add_security_suite() {
  mirror=$(mirror_of bookworm)
  [ -n "$mirror" ] && [ -z "$(mirror_of bookworm-security)" ] || return 0
  list=/etc/apt/sources.list.d/bookworm-security.list
  [ ! -e $list ] || return 0
  echo "Adding Debian's security suite, which has LLVM 22, as $list"
  echo "deb ${mirror%/}-security bookworm-security main" | $as_root tee $list >/dev/null
  update
  if [ -z "$(mirror_of bookworm-security)" ]; then
    $as_root rm $list
    echo "Your mirror does not have bookworm-security. Add that suite to apt's sources." >&2
    exit 1
  fi
}

echo "Installing$missing"
update
# shellcheck disable=SC2086
apt-get install --simulate --no-install-recommends $missing >/dev/null 2>&1 || add_security_suite
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
