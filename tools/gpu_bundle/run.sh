#!/bin/sh
# Tests and times libruntime on this machine's GPUs. It needs their driver, and nothing else.
set -u

usage() {
  cat <<END
usage: run.sh [--small] [-o REPORT] [DEVICE...]

Runs the conformance suite, checks each workload against the CPU, and times it.
DEVICE is a name such as cuda:0; the default is the first of each kind.
--small leaves the large sizes out, as running on the test GPUs does.
The report, gpu-report.md by default, is printed too. The status is 0 if all passed.
END
}

here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
report=gpu-report.md
small=${RT_TEST_GPUS:+yes}
while [ $# != 0 ]; do
  case $1 in
  --small) small=yes ;;
  -o) report=${2:?-o needs a file} && shift ;;
  -h | --help) usage && exit 0 ;;
  -*) usage >&2 && exit 2 ;;
  *) break ;;
  esac
  shift
done
true >"$report" || exit 2
export LD_LIBRARY_PATH="$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
passed=0 failed=0 unverified_failed=0 details=
# A kernel that hangs costs one step. In the foreground, that step can still be interrupted.
timer='timeout --foreground -k 10 600'
$timer true 2>/dev/null || timer=

say() { printf '%s\n' "$@" | tee -a -- "$report"; }

# attempt TITLE COMMAND...: leaves what it printed in $output, and a failure's in $details too.
attempt() {
  title=$1 && shift
  output=$($timer "$@" 2>&1 </dev/null) && passed=$((passed + 1)) && return
  status=$?
  if [ "$units" = all ]; then
    unverified_failed=$((unverified_failed + 1))
  else
    failed=$((failed + 1))
  fi
  details="$details
### $title (status $status)

$(printf '%s\n' "$output" | tail -n 60 | sed 's/^/    /')
"
  return 1
}

conclude() {
  [ -z "$details" ] || say "" "## Failures" "$details"
  say "" "$passed steps passed, $failed failed, and $unverified_failed failed with unverified matrix units."
}
trap 'say "" "**Stopped before the end.**"; conclude; exit 1' HUP INT TERM

conform() {
  units=verified
  if attempt "$1: conformance" "$here/bin/backend_conformance" "${1%%:*}" --gtest_brief=1; then
    say "Conformance suite: $(printf '%s\n' "$output" | sed -n 's/^\[  PASSED  \] \(.*\)\./\1/p') passed."
  else
    say "Conformance suite: **FAILED**."
  fi
}

# run_workloads DEVICE ARCHITECTURE UNITS
run_workloads() {
  say "" "| Workload | Matches the CPU | Time | Rate | Peer | Its time | Its time / ours |" \
    "|---|---|---|---|---|---|---|"
  while IFS='|' read -r size units name file peer flops arguments; do
    [ "$units" = "$3" ] && [ "$small,$size" != yes,large ] || continue
    case $2,$name in dg2,*f64*) continue ;; esac
    verdict='**FAILED**' times='| | | |' repeats=2
    [ "$size" = large ] && repeats=30
    # $arguments are several words.
    if attempt "$1: check of $name" "$here/bin/rt" check "$here/modules/$file" --device "$1" $arguments; then
      verdict=yes
      if [ "$peer" != - ] && [ "$size,$small" != small, ]; then
        attempt "$1: timing of $name" "$here/bin/gpu-bench" "$1" "$here/modules/$file" \
          "$peer" "$flops" "$repeats" $arguments && times=$(printf '%s\n' "$output" | tail -n 1) ||
          times='**FAILED** | | | |'
      fi
    fi
    say "| $name | $verdict | $times |"
  done <"$here/workloads.txt"
}

# SPIR-V is portable, so an Intel GPU has no chip's name to go by.
has_unverified_unit() {
  [ -z "${RT_TEST_GPUS:-}" ] &&
    grep -q -e "^${1%%:*}:$2\$" -e "^${1%%:*}:pvc\$" "$here/unverified.txt"
}

listing=$("$here/bin/rt" devices 2>&1)
say "# libruntime on this machine's GPUs" "" "    $("$here/bin/rt" --version 2>&1)" "    $(uname -srm)" \
  "$({ head -n 1 /proc/driver/nvidia/version 2>/dev/null; printf '%s\n' "$listing"; } | sed 's/^/    /')" ""
if [ -n "${RT_TEST_GPUS:-}" ]; then
  say "**These are test GPUs, whose times mean nothing.**"
else
  say "A time is the median of calls on the device's own arrays, by the device's events."
fi

[ $# != 0 ] || set -- $(printf '%s\n' "$listing" | grep -o '^[a-z_]*:0')
[ $# != 0 ] || { say "" "**FAILED**: there is no GPU." && exit 1; }
for device; do
  architecture=$(printf '%s\n' "$listing" | while read -r name chip _; do
    [ "$name" != "$device" ] || echo "$chip"
  done)
  say "" "## $device ($architecture)" ""
  [ -n "$architecture" ] || { say "**FAILED**: there is no such device." && exit 1; }
  conform "$device"
  run_workloads "$device" "$architecture" verified
  if has_unverified_unit "$device" "$architecture"; then
    say "" "With \`matrix_units=all\`, which is unverified and does not count towards the status:"
    run_workloads "$device" "$architecture" all
  fi
done

conclude
[ "$failed" = 0 ]
