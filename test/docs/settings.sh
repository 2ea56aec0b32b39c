#!/usr/bin/env bash
# settings.sh PAGE WEFT-INFO: the page's table has exactly the settings that the library has.
set -euo pipefail
documented=$(grep -oP '^\| `\KWEFT_\w+' "$1" | sort)
known=$("$2" | grep -oP '^\s*\KWEFT_\w+' | sort)
diff <(echo "$documented") <(echo "$known")
