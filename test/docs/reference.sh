#!/usr/bin/env bash
# reference.sh PAGE FOLDER: each public name of each header in the folder is in code type in the page's section on that
# header. It relies on clang-format: a declaration starts its line, at the indentation of its scope.
set -euo pipefail

public_names() {
  awk '
    /^namespace (weft::)?detail \{/ { hidden = 1 }
    hidden {
      if (/^}  \/\/ namespace/ || (/^}$/ && !nested)) hidden = nested = 0
      else if (/\{$/ && !/^namespace/) nested = 1
      next
    }
    /^}/ { in_type = 0 }
    /^ (private|protected):/ { open = 0 }
    /^ public:/ { open = 1 }
    {
      sub(/ *\/\/.*/, "")
      if (!(/^[A-Za-z\[]/ || (in_type && open && /^  [A-Za-z\[]/))) next
      gsub(/\[\[[^]]*\]\] |WEFT_API /, "")
      if (/^(class|struct|enum) .*\{$/) { in_type = 1; open = !/^class/ }
      if (/^ *(template|requires|friend|namespace|static_assert|WEFT_|using [A-Za-z]*::)|operator|^struct std::/) next
      if (/^(class|struct) [A-Za-z]*;/) next
      if (sub(/^ *(enum class|class|struct|concept|using) /, "")) sub(/[ ;].*/, "")
      while (sub(/<[^<>]*>/, "")) continue
      sub(/ *[({=;].*|,$/, "")
      sub(/.*[^A-Za-z0-9_]/, "")
      print
    }' "$1" | sort -u
}

status=0
total=0
for path in "$2"/*.hpp; do
  header=${path##*/}
  section=$(awk -v header=" $header" '/^## / { inside = index($0, header) } inside' "$1")
  # shellcheck disable=SC2016 # The backquotes are Markdown's.
  documented=$(grep -oE '`[^`]*`' <<<"$section" | grep -oE '\w+' | sort -u || true)
  names=$(public_names "$path")
  total=$((total + $(wc -w <<<"$names")))
  for name in $(comm -23 <(echo "$names") <(echo "$documented")); do
    echo "$1: the section on $header lacks $name" >&2
    status=1
  done
done
((total >= 300)) || { echo "only $total names were found, so the headers were misread" >&2 && status=1; }
exit "$status"
