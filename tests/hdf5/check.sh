#!/bin/sh
# check.sh HALOCLINE CHECKPOINT: `halocline check` passes the stored file, and finds a wrong byte.
set -eu
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cp "$2" "$folder/state"
"$1" check "$folder/state" | grep "staggered: 1 x f64; its checksums are right"
printf x | dd of="$folder/state" bs=1 seek=3184 conv=notrunc 2>/dev/null
if "$1" check "$folder/state" 2>"$folder/error"; then exit 1; fi
grep '"staggered" is damaged in "a/b"' "$folder/error"
