#!/bin/sh
# Tries the packages in a new Debian 12 root that has Python, but no LLVM and no compiler.
# It needs root, for debootstrap and chroot. ROOT is made if it is missing, and kept.
#
#   in_bare_root.sh PYTHON DIST ROOT     PYTHON is the one that the wheel in DIST was made for
set -eu

if [ $# != 3 ] || [ "$(id -u)" != 0 ]; then
  echo "usage, as root: tests/package/in_bare_root.sh PYTHON DIST ROOT" >&2
  exit 2
fi
python=$1 dist=$2 root=$3
sources=$(cd "$(dirname "$0")/../.." && pwd)
PATH=$PATH:/usr/sbin:/sbin

if [ ! -e "$root" ]; then
  debootstrap --variant=minbase --include=python3-venv bookworm "$root.partial" >/dev/null
  mv "$root.partial" "$root"
elif [ ! -e "$root/etc/debian_version" ] || [ "$(realpath "$root")" = / ]; then
  echo "$root exists, and is not a root that debootstrap made" >&2
  exit 2
fi

# The root gets files, and uses no network.
trial=$root/tmp/libruntime-trial
rm -rf "$trial"
mkdir "$trial"
"$python" -m pip download --quiet --disable-pip-version-check --dest "$trial/wheels" \
  "$dist"/libruntime-*.whl
cp "$dist"/libruntime-engine[-_]* "$dist"/libruntime-compiler_*.deb "$trial"
cp "$sources/examples/ship_model/model.mlir" "$sources/examples/with_ctypes.py" \
  "$sources/tests/package/bare_root_trial.sh" "$trial"

unshare --mount --net --mount-proc --root="$root" --wd=/tmp/libruntime-trial \
  /usr/bin/env -i HOME=/tmp/libruntime-trial PATH=/usr/sbin:/usr/bin:/sbin:/bin sh bare_root_trial.sh
rm -rf "$trial"
