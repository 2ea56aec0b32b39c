#!/usr/bin/env bash
# compare.sh [ROUNDS [REGEX]]: weft-bench's rows that match, and ucx_perftest's, in turn. It is started in a build folder
# with ucx_perftest on PATH, and prints the medians over the rounds at each distance between the cores. The samples go
# to standard error.
set -euo pipefail
rounds=${1:-5}
chosen=${2:-.}
far_ns=100

die() { echo "compare.sh: $*" >&2 && exit 2; }

[[ $rounds =~ ^[1-9][0-9]*$ ]] || die "the number of rounds must be a whole number from 1, not '$rounds'"
for tool in bin/weft-bench bin/weft-floors bin/mpiexec ucx_perftest ip ss unshare; do
  command -v "$tool" >/dev/null || die "there is no $tool"
done

# ucx_perftest listens on every interface.
if [[ -z ${COMPARE_IN_NAMESPACE:-} ]]; then
  as_root=()
  ((EUID == 0)) || as_root=(--map-root-user)
  COMPARE_IN_NAMESPACE=1 exec unshare --net "${as_root[@]}" "$BASH" "$0" "$@"
fi
ip link set lo up

# The benchmark, the transport, the target, and ucx_perftest's test with its count and options.
all_rows='tag/latency/8 shm 1.4 tag_lat -n 300000
tag/rate/8 shm 3 tag_bw -n 1500000
am/latency/8 shm 1.4 ucp_am_lat -n 300000
am/rate/8 shm 3 ucp_am_bw -n 1500000
put/rate/8 shm 3 ucp_put_bw -n 3000000
fetch_add/rate/8 shm 2 ucp_fadd -n 3000000
am/rate/8 tcp 10 ucp_am_bw -n 30000 -w 1000'
mapfile -t rows < <(awk -v chosen="$chosen" '($1 " " $2) ~ chosen' <<<"$all_rows")
((${#rows[@]} > 0)) || die "no row matches '$chosen'"

# The first CPU of each of the first two cores that this process may use.
mapfile -t cpus < <(lscpu --parse=CPU,CORE | awk -F, '/^[0-9]/ && !seen[$2]++ { print $1 }' |
  while read -r cpu; do ! taskset -c "$cpu" true 2>/dev/null || echo "$cpu"; done)
((${#cpus[@]} >= 2)) || die "this needs two cores"
taskset -pc "${cpus[0]},${cpus[1]}" $$ >/dev/null

samples=$(mktemp)
trap 'rm -f "$samples"' EXIT
port=14000

distance_ns() { bin/weft-floors --seconds=0.005 shared_line | sed -nE 's/.*"after_ns": ([0-9]+).*/\1/p'; }

# Each of these two prints its items a second.
weft() {
  local transports=()
  [[ $transport == shm ]] || transports=("WEFT_TRANSPORTS=$transport")
  env "${transports[@]}" timeout 30 bin/mpiexec -n 2 bin/weft-bench --seconds 0.05 --filter "^$1\$" --json - |
    awk '/"items_per_second"/ { print $2 + 0 }'
}

ucx() {
  local perftest=(timeout 30 ucx_perftest -p "$port")
  [[ $transport == shm ]] || perftest=(env "UCX_TLS=$transport" "${perftest[@]}")
  "${perftest[@]}" -c "${cpus[1]}" >/dev/null &
  until ss -Hltn "sport = :$port" | grep -q .; do kill -0 $! && sleep 0.01 || return; done
  "${perftest[@]}" -c "${cpus[0]}" -s 8 -f -v -t "$@" 127.0.0.1 | awk -F, '/^ *[0-9]/ { last = $8 } END { print last }'
  wait $!
}

# sample COLUMN COMMAND...: a sample during which the distance changed is dropped.
sample() {
  local before=$after value distance
  if ! value=$("${@:2}") || [[ -z $value ]]; then die "$name over $transport failed for $1"; fi
  after=$(distance_ns)
  case $((before >= far_ns))$((after >= far_ns)) in
    00) distance=near ;;
    11) distance=far ;;
    *) distance=dropped ;;
  esac
  echo "$name $transport $distance $1 $value $before $after" | tee -a "$samples" >&2
}

after=$(distance_ns)
for ((round = 0; round < rounds; ++round)); do
  for row in "${rows[@]}"; do
    read -r name transport _ test <<<"$row"
    ((++port))
    # shellcheck disable=SC2086 # The test has options.
    sample ucx ucx $test
    sample wait weft "$name"
    sample callback weft "$name/callback"
    sample await weft "$name/await"
  done
done

# figures DISTANCE COLUMN: the median of this row's samples and their number, or 0 and 0.
figures() {
  awk -v key="$name $transport $1 $2 " 'index($0, key) == 1 { print $5 }' "$samples" | sort -g |
    awk '{ all[NR] = $1 } END { print (all[int((NR + 1) / 2)] + all[int(NR / 2) + 1]) / 2, NR }'
}

echo 'Millions of one-way messages or operations a second, and times UCX. n is the fewest samples of a column.'
printf '%-17s %-4s %-5s %2s %8s %16s %16s %16s %7s\n' Benchmark '' Cores n UCX wait callback await Target
for row in "${rows[@]}"; do
  read -r name transport target _ <<<"$row"
  for distance in near far; do
    for column in ucx wait callback await; do figures "$distance" "$column"; done |
      awk -v row="$(printf '%-17s %-4s %-5s' "$name" "$transport" "$distance")" -v target="$target" '
        NR == 1 { ucx = $1; fewest = $2; cells = sprintf("%8s", $2 ? sprintf("%.3f", $1 / 1e6) : "-") }
        NR > 1 { cells = cells sprintf(" %9s %6s", $2 ? sprintf("%.2f", $1 / 1e6) : "-", $2 && ucx ? sprintf("%.2fx", $1 / ucx) : "") }
        { all += $2; if ($2 < fewest) fewest = $2 }
        END { if (all) printf "%s %2d %s %6sx\n", row, fewest, cells, target }'
  done
done
