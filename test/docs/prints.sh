#!/usr/bin/env bash
# prints.sh TEXT COMMAND...: the command succeeds, and prints that one line.
set -euo pipefail
output=$("${@:2}")
[[ $output == "$1" ]] || {
  echo "expected \"$1\", got \"$output\"" >&2
  exit 1
}
