#!/bin/sh
# One station's file becomes one line: its name and its total.
exec awk -F, -v station="${SWAW_INPUT_ITEM##*/}" '
  NR > 1 { total += $2 }
  END { print station "," total }' "$SWAW_INPUT_ITEM" > total.csv
