#!/usr/bin/env bash
# compare.sh [ROUNDS]: Weft, UCX and perftest's bare loops in turn, over rxe0 and rxe1. It is started inside the guest,
# in a build folder, with ucx_perftest and perftest on PATH, and prints the median of each over the rounds. The
# samples go to standard error.
set -euo pipefail
rounds=${1:-5}
results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT
port=14000
export WEFT_TRANSPORTS=ib WEFT_IB_DEVICE=rxe0,rxe1 UCX_TLS=rc_verbs,ud_verbs UCX_IB_GID_INDEX=1

for tool in bin/weft-bench ucx_perftest ib_send_lat ib_read_bw; do
  command -v "$tool" >/dev/null || { echo "compare.sh: there is no $tool" >&2 && exit 2; }
done

# pair SIDE ARGUMENT...: runs `SIDE 1` as a server, and prints what `SIDE 0 ARGUMENT...` prints as its client.
pair() {
  "$1" 1 >/dev/null &
  until ss -Hltn "sport = :$port" | grep -q .; do kill -0 $! && sleep 0.1 || return; done
  "$1" 0 "${@:2}" 127.0.0.1
  wait $!
}

ucx_side() { UCX_NET_DEVICES=rxe$1:1 timeout 60 ucx_perftest -p "$port" -c "$1" "${@:2}"; }
bare_side() { timeout 60 taskset -c "$1" "${bare[@]}" -d "rxe$1" -x 1 -F -p "$port" "${@:2}"; }

# record ROW FIELD SCALE [ROW FIELD SCALE]: takes figures from the last line of input that starts with a digit or "tag/".
record() {
  local line
  line=$(tr , ' ' | grep -E '^ *([0-9]|tag/)' | tail -n 1)
  for (( ; $# > 0; )); do
    awk "{ print $3 * ($2) }" <<<"$line" | tee -a "$results/$1" | sed "s/^/row ${1/./, }: /" >&2
    shift 3
  done
}

weft() { timeout 60 bin/mpiexec -n 2 bin/weft-bench --seconds 0.3 --filter "^$1\$"; }
ucx() { pair ucx_side -f -v -t "$@"; }
floor() {
  bare=("$@")
  pair bare_side
}

# shellcheck disable=SC2016 # The fields are awk's.
for ((round = 0; round < rounds; ++round)); do
  weft tag/latency/8 | record 1.weft '$5' 1e-3 2.weft '$2' 1e-3
  ((++port)) && ucx tag_lat -s 8 -n 4000 -w 400 | record 1.ucx '$2' 1 2.ucx '$4' 1
  ((++port)) && floor ib_send_lat -s 8 -n 4000 | record 1.floor '$5' 1 2.floor '$6' 1
  weft tag/rate/8 | record 3.weft '1 / $2' 1e6
  ((++port)) && ucx tag_bw -s 8 -n 5000 -w 400 | record 3.ucx '$8' 1e-3
  weft tag/bandwidth/1048576/allocate | record 4.weft '1048576 / $2' 1e3
  ((++port)) && ucx tag_bw -s 1048576 -n 16 -w 4 | record 4.ucx '$6' 1.048576
  ((++port)) && floor ib_read_bw -s 1048576 -n 16 | record 4.floor '$4' 1.048576
done

median() {
  [[ -f $1 ]] || return 0
  sort -g "$1" | awk '{ all[NR] = $1 } END { printf "%.1f", (all[int((NR + 1) / 2)] + all[int(NR / 2) + 1]) / 2 }'
}

names=('' 'latency, 8 B, median (us)' 'latency, 8 B, mean (us)' 'rate, 8 B (k/s)' 'bandwidth, 1 MiB (MB/s)')
printf '%-28s %8s %8s %8s\n' '' Weft UCX floor
for row in 1 2 3 4; do
  printf '%-28s %8s %8s %8s\n' "${names[row]}" "$(median "$results/$row.weft")" "$(median "$results/$row.ucx")" \
    "$(median "$results/$row.floor")"
done
