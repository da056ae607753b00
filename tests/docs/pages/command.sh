# shellcheck shell=bash disable=SC1091
set -e
mpiexec() { env "$MPIEXEC" "$@"; }
source check.1
source the-heat-example.1 >heat.txt
test -s heat.png
test "$(grep -o 'checksum.*' heat.txt | uniq -c | awk '{print $1}')" = 2
