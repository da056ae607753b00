#!/usr/bin/env bash
# programs.sh heat|bench PROGRAM: the example and the command on a GPU. With none, they must say so.
# shellcheck source=../support/shell.sh
source "$(dirname "$0")/../support/shell.sh"
program=$2

# Skips the test if the command fails for want of a GPU.
run_on_gpu() {
  "$@" >output 2>&1 && return
  said "there is no GPU to use"
  skip "$(cat output)"
}

if [[ $1 == bench ]]; then
  run_on_gpu "$program" bench --device --quick
  said gpu_halo: gpu_fused: gpu_collectives: "26 directions" "[ 1]"
  exit
fi

heat=("$program" --size 45 --steps 30 --no-picture)
run_on_gpu "${heat[@]}" --nccl
said "1 rank (nccl) with GPUs" ": conserved"
checksum=$(grep ^checksum output)
run 0 "${heat[@]}"
said "$checksum"
for threads in 1 5; do
  run 0 "${heat[@]}" --gpu --threads "$threads"
  said "(threads) with GPUs" "$checksum"
done
