#!/usr/bin/env bash
# installed.sh BUILD-DIR LIBDIR: the README's examples build in each way that it gives, from a prefix that has been moved.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
examples=$1/test/docs
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cmake --install "$1" --prefix "$work/first" >/dev/null
prefix=$work/moved
mv "$work/first" "$prefix"

cmake -S "$here/consumer" -B "$work/build" -DCMAKE_PREFIX_PATH="$prefix" -DEXAMPLE="$examples/example_README_1.cpp" \
  -DMPI_EXAMPLE="$examples/example_README_2.c" >/dev/null
cmake --build "$work/build" --target hello run_sum >/dev/null
"$here/prints.sh" '1 2 3 from rank 0' "$prefix/bin/mpiexec" -n 2 "$work/build/hello"
"$here/prints.sh" '3' cat "$work/build/sum.out"

read -ra flags < <(PKG_CONFIG_PATH=$prefix/$2/pkgconfig pkg-config --cflags --libs weft)
c++ -std=c++20 "$examples/example_README_1.cpp" "${flags[@]}" -o "$work/hello"
"$here/prints.sh" '1 2 3 from rank 0' "$prefix/bin/mpiexec" -n 2 "$work/hello"

"$prefix/bin/mpicc" "$examples/example_README_2.c" -o "$work/sum"
"$here/prints.sh" '3' "$prefix/bin/mpiexec" -n 2 "$work/sum"
