# shellcheck shell=bash disable=SC1091
set -e
mkdir docs
source pictures.1
grep -q front slice.svg
grep -q rear graph.svg
for picture in docs/*.svg; do cmp "$picture" "$ROOT/$picture"; done
