# shellcheck shell=bash disable=SC1091
source "$ROOT/tests/docs/pages/installed.sh"

# program TOPOLOGY STEP...: what the reader has pasted together by then.
program() { cat one-box.1 "$1" patches-and-views.1 "${@:2}" the-program.1 >heat.c; }
on_threads() {
  program "$@"
  # shellcheck disable=SC2046
  cc -Wall -Werror heat.c -o heat $(pkg-config --cflags --libs halocline)
  ./heat threads:5
}

program one-box.2 a-time-step.1
source the-program.2
on_threads three-blocks.1 three-blocks.2 three-blocks.3 | tee blocking
on_threads three-blocks.1 three-blocks.2 overlap.1 | cmp - blocking
on_threads a-sphere.1 three-blocks.2 overlap.1

# tutorial.picture.c has drawn this. If the drawing has changed on purpose, copy it to docs/.
cp tutorial.svg "$BUILD"
cmp "$BUILD/tutorial.svg" "$ROOT/docs/tutorial.svg"
