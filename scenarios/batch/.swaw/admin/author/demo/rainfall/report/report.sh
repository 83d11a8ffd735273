#!/bin/sh
exec awk -F, '
  { total += $2 }
  $2 > most { most = $2; wettest = $1 }
  END { printf "%d stations, %d mm in all\nwettest: %s, %d mm\n", NR, total, wettest, most }
' "$SWAW_INPUT_TABLE" > report.txt
