# shellcheck shell=sh
# Print a line for each folder that holds all of the programs, with three fields separated by tabs:
# the folder, its conda packages if labctl installed them, and the version of the first program.
programs=$1  # their names, separated by spaces
pins_file=$2 # the name of the file, beside the folder, that lists the conda packages
shift 2      # the rest are the folders

cd / || exit
for folder; do
  for program in $programs; do
    [ -x "$folder/$program" ] || continue 2
  done
  if output=$("$folder/${programs%% *}" --version 2>&1 </dev/null); then
    printf '%s\t%s\t%s\n' "$folder" "$(cat "$folder/../$pins_file" 2>/dev/null)" "$(echo "$output" | head -n 1)"
  else
    printf '%s\n' "$output" >&2
  fi
done
