#!/usr/bin/env bash
# bench.sh HALOCLINE MPIEXEC FLAG: every group's quick rows run, and their values are right.
# shellcheck source=../support/shell.sh
source "$(dirname "$0")/../support/shell.sh"
halocline=$1 launcher=("${@:2}")

run 0 "$halocline" bench --list
said halo collectives plans
run 0 "$halocline" bench --quick
said "on 2 ranks" "geometric mean" halo: collectives: plans:

run 0 "${launcher[@]}" 3 "$halocline" bench --quick --json --only halo/ --only allreduce
has ranks 3
said '"halo": {' '"name": "allreduce of 128"' '"geometric_mean"'
! grep -q bcast output || fail "--only let another row through"
run 0 "$halocline" bench --quick --only blocks/ --grid klein-bottle
said "klein-bottle x 5"
run 2 "$halocline" bench --ranks 1
said "at least 2"
