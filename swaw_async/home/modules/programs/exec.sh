#!/bin/sh
# The built-in module swaw/core/exec on POSIX. Arguments are passed on, never interpreted.
usage='usage: exec [-C DIR] PROGRAM [ARG...]
Becomes PROGRAM, found on PATH. A relative DIR starts at the project directory.'

if [ "${1-}" = --help ]; then
  printf '%s\n' "$usage"
  exit 0
fi
if [ "${1-}" = -C ] && [ $# -ge 2 ]; then
  case $2 in
    /*) cd -P -- "$2" 2>/dev/null ;;
    *) cd -P -- "${SWAW_PROJECT_DIR:-.}/$2" 2>/dev/null ;;
  esac || {
    printf 'exec: cannot enter the directory %s; check -C in skill.toml\n' "$2" >&2
    exit 125
  }
  shift 2
fi
case ${1--} in
  -*)
    printf '%s\n' "$usage" >&2
    exit 2
    ;;
esac
command -v -- "$1" >/dev/null 2>&1 || {
  case $1 in
    [!/]*/*) step="a relative path starts at $PWD; -C . starts it at the project" ;;
    *) step='install it, or put its directory on PATH' ;;
  esac
  printf 'exec: %s was not found; %s\n' "$1" "$step" >&2
  exit 127
}
exec "$@"
