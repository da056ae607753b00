#!/usr/bin/env bash
# node.sh COMMAND...: runs the tests of programs/node.c that need a /dev/shm of their own, of 64 MiB.
# The command starts that program on its ranks, and takes a test's name last.
if [[ ${1:-} != --inside ]] && unshare --map-root-user --mount true; then
  exec unshare --map-root-user --mount bash "$0" --inside "$@"
fi
# shellcheck source=../support/shell.sh
source "$(dirname "$0")/../support/shell.sh"
{ [[ $1 == --inside ]] && mount -t tmpfs -o size=64m tmpfs /dev/shm; } ||
  skip "a private mount namespace is not permitted here"
shift
export TMPDIR=$PWD

run 0 "$@" a_small_shm_fills_up
said "OK ] a_small_shm_fills_up"

unused() { (($(stat --file-system --format '%b - %f' /dev/shm) == 0)); }

for moment in killed_in_an_exchange killed_in_a_constructor; do
  code=0
  timeout 60 "$@" "$moment" >output 2>&1 || code=$?
  said "killing this rank"
  ((code != 0 && code != 124)) || fail "$moment: the job exited with $code: $(cat output)"
  [[ -z $(find /dev/shm -name 'halocline*') ]] || fail "$moment left $(ls /dev/shm)"
  # What has a name is MPI's. Any other page in use would be held by a rank that lives on.
  find /dev/shm -mindepth 1 -delete
  for _ in {1..100}; do unused || sleep 0.1; done
  unused || fail "$moment: some of /dev/shm is still in use"
done
