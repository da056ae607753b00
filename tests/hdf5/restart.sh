#!/bin/sh
# restart.sh HEAT FIRST_RUN...: a run that is saved and taken up on other ranks ends as an unbroken
# one does. FIRST_RUN starts the heat example on four ranks.
set -eu
command -v h5diff >/dev/null || { echo "skipped: there is no h5diff"; exit 77; }
heat=$1
shift
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
"$@" --no-picture --size 24 --steps 15 --save "$folder/15.h5"
"$heat" --no-picture --threads 3 --load "$folder/15.h5" --steps 25 --save "$folder/15+25.h5"
"$heat" --no-picture --threads 1 --size 24 --steps 40 --save "$folder/40.h5"
remarks=$(h5diff -c "$folder/15+25.h5" "$folder/40.h5")
[ -z "$remarks" ]
if "$heat" --load "$folder/40.h5" --steps 0 --output "$folder/./40.h5"; then exit 1; fi
h5diff "$folder/15+25.h5" "$folder/40.h5"
if h5diff -q "$folder/15.h5" "$folder/40.h5"; then exit 1; fi
"$heat" --no-picture --size 25 --load "$folder/15.h5" 2>&1 | grep "24 x 24 .* 25 x 25"
