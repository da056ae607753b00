#!/usr/bin/env bash
# command.sh HALOCLINE: the frame of the command, `info`, and `check` on the gallery.
# shellcheck source=../support/shell.sh
source "$(dirname "$0")/../support/shell.sh"
halocline=$1

run 0 "$halocline" --help
said check info bench
run 0 "$halocline" check --help
said "halocline check" --ranks FILE
run 2 "$halocline" chek
said 'no command "chek"'
run 0 "$halocline" info
said threads shared_memory=true cubed-sphere
run 0 "$halocline" info --json
said '"threads": true' '"timeout": {'

# Counted by hand. A cube's 6 faces of 5 x 5 cells have 4 sides and 4 corners each, and 6 n^2 + 2
# vertices. All 8^3 - 6^3 ghosts of a box lie behind its walls.
for ranks in 1 3 7; do
  run 0 "$halocline" check cubed-sphere --size 5 --ranks "$ranks" --json
  has ranks "$ranks" blocks 6 cells 150 filled 240 boundary 0 singular 96 vertices 152 wrong 0
done
run 0 "$halocline" check --json --ghost=1 box --size 6
has cells 216 filled 0 boundary 296 singular 0 vertices 343

# Numbers are decimal, also where a script has padded them with zeros or left a carriage return.
run 0 "$halocline" check cubed-sphere --size 010 --ranks 08 --ghost $'01\r' --json
has cells 600 ranks 8 ghost 1
for bad in '' 1.5 4294967297; do
  run 2 "$halocline" check box --ghost "$bad"
  said --ghost
done

for grid in l-shape c-grid klein-bottle tripolar single-null double-null; do
  run 0 "$halocline" check "$grid" --size 2 --ghost 3 --ranks 3
  said "every ghost is right"
done

run 2 "$halocline" check
said "FILE|GALLERY_NAME is missing"
run 2 "$halocline" check box extra
said extra
run 2 "$halocline" check box --ranks 0
said --ranks
run 2 "$halocline" check box --ranks many
said many
run 2 "$halocline" check box --ghost -1
said --ghost
run 2 "$halocline" check torus
said torus cubed-sphere
run 1 "$halocline" check absent.cgns
said absent.cgns
