# shellcheck shell=sh
# put VALUE FILE...
# Writes the value to each kernel file that does not have it yet. Sets `failed` if a file does not read back as written.
# A file that lists its choices shows the current one in brackets.
put() {
  value=$1
  shift
  for file; do
    # A file that can't be read belongs to an offline CPU or to another kernel.
    # The shell's `read` would get only the first byte of a sysctl, hence `cat`.
    current=$(cat "$file" 2>/dev/null) || continue
    case $current in "$value" | *"[$value]"*) continue ;; esac
    printf '%s\n' "$value" | tee "$file" >/dev/null
    # shellcheck disable=SC2034 # The caller reads it.
    case $(cat "$file") in "$value" | *"[$value]"*) ;; *) failed=yes ;; esac
  done
}
