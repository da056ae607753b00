# shellcheck shell=bash
# For tests that are shell scripts. They run in a folder of their own, which is removed at the end.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

skip() {
  echo "SKIPPED: $*"
  exit 77
}

# run CODE COMMAND...: the command exits with that code. All that it printed is in the file "output".
run() {
  local code=0
  "${@:2}" >output 2>&1 || code=$?
  ((code == $1)) || fail "${*:2} exited with $code, not $1: $(cat output)"
}

# said TEXT...: the last command that was run printed each text.
said() {
  local text
  for text; do grep -qF -- "$text" output || fail "\"$text\" is not in: $(cat output)"; done
}

# has KEY VALUE...: the last command that was run printed a JSON object with those members.
has() {
  while (($#)); do
    grep -qxE "  \"$1\": $2,?" output || fail "\"$1\" is not $2 in: $(cat output)"
    shift 2
  done
}
