#!/usr/bin/env bash
# suite.sh PART...: runs tests over verbs. It is started inside the guest, in a build folder.
set -uo pipefail
PATH=$PWD/bin:$PWD/test/bin:$PATH
export GTEST_BRIEF=1 GTEST_COLOR=no
status=0

received_packets() { cat /sys/class/infiniband/rxe"$1"/ports/1/hw_counters/rcvd_pkts; }

# over_verbs PACKETS COMMAND...: even ranks get rxe0 and odd ones rxe1. The kernel must count that many packets at each.
over_verbs() {
  local least=$1 before=("$(received_packets 0)" "$(received_packets 1)") start=$SECONDS device counts=()
  shift
  WEFT_TRANSPORTS=ib WEFT_IB_DEVICE=rxe0,rxe1 "$@" || { status=1 && echo "FAILED: $*"; }
  for device in 0 1; do
    counts+=($(($(received_packets $device) - before[device])))
    ((counts[device] >= least)) || { status=1 && echo "FAILED: rxe$device received fewer than $least packets"; }
  done
  echo "$*: $((SECONDS - start)) s, ${counts[0]} and ${counts[1]} packets"
}

# failures MESSAGES LAUNCHES
failures() {
  over_verbs $(($1 / 20)) mpiexec -n 3 wildcard_barriers "$1" 1024
  over_verbs $(($2 * 4)) launch_repeatedly "$2" env 'WEFT_DELAY_SEED={}' mpiexec -n 2 split_first
}

# spawns JOBS: so many from each of two ranks, so that both devices serve a parent.
spawns() { over_verbs $(($1 * 4)) mpiexec -n 2 spawning_threads "$1" 4 4096; }

for part in "$@"; do
  case $part in
    transport) over_verbs 1000 ib_test ;;
    conformance) over_verbs 10000 conformance_test ib 0.03 ;;
    mpi) over_verbs 1000 mpiexec -n 2 mpi_test --gtest_break_on_failure ;;
    threads) over_verbs 1000 engine_test '--gtest_filter=*Threads.*/defaults:*Threads.*/no_spin' ;;
    failures) failures 5000 5 ;;
    soak) failures 100000 200 ;;
    spawns) spawns 8 ;;
    spawn_soak) spawns 100 ;;
    *) status=2 && echo "there is no part '$part'" ;;
  esac
done
exit $status
