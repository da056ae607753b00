#!/usr/bin/env bash
# heat.sh HEAT [MPIEXEC FLAG]: heat is conserved, and the bits do not depend on ranks or routes.
# shellcheck source=../support/shell.sh
source "$(dirname "$0")/../support/shell.sh"
heat=("$1" --size 21 --steps 30) launcher=("${@:2}")

run 0 "${heat[@]}" --threads 1 --no-picture
said ": conserved"
checksum=$(grep ^checksum output)

if ((${#launcher[@]})); then
  for hints in '' shared_memory=false; do
    HALOCLINE_INFO=$hints run 0 "${launcher[@]}" 3 "${heat[@]}" --no-picture
    said "3 ranks (mpi)" "$checksum"
  done
  exit
fi

for threads in 2 5 13; do
  run 0 "${heat[@]}" --threads "$threads" --no-picture
  said "$threads ranks (threads)" "$checksum"
done
HALOCLINE_INFO=shared_memory=false run 0 "${heat[@]}"
said "$checksum"
[[ $(head -c 4 heat.png | tail -c 3) == PNG ]] || fail "heat.png is no PNG"

run 0 "$1" --size 21 --steps 31 --no-picture
[[ $(grep ^checksum output) != "$checksum" ]] || fail "a further step left the checksum as it was"
run 0 "$1" --size 021 --steps 030 --threads 08 --no-picture
said "8 ranks (threads)" "$checksum"
run 2 "$1" --steps ''
said "whole number"
run 2 "$1" --threads 0
said --threads
run 1 "${heat[@]}" --output absent/heat.png
said absent/heat.png
