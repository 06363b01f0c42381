#!/usr/bin/env bash
# What the scripts in this directory share. Each sources it with its own two arguments, CDCBENCH and OUTPUT_DIRECTORY,
# and ends with `report_failures`.

cdcbench=$1
mkdir -p "$2"
output_directory=$(cd "$2" && pwd)
failed_runs=()

# Takes the run's name, its exit status, a pattern that its output must have, and the arguments of `cdcbench run`.
expect_run() {
  local name=$1 expected_status=$2 expected_pattern=$3 status=0
  local log=$output_directory/$name.txt
  shift 3
  printf '\n== %s\n' "$name"
  "$cdcbench" run "$@" --out "$output_directory/$name" | tee "$log" || status=$?
  if ((status != expected_status)) || ! grep --quiet --extended-regexp "$expected_pattern" "$log"; then
    failed_runs+=("$name")
  fi
}

report_failures() {
  if ((${#failed_runs[@]} > 0)); then
    printf '\nNot as expected: %s\n' "${failed_runs[*]}" >&2
    return 1
  fi
}
