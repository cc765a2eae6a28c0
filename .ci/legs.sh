# Sourced by .ci/run: run commands side by side, and show the output of each in one piece.
logs=$(mktemp -d)
declare -A running
failed=()
set -m  # a process group for each leg, so that all of it can be stopped
trap 'for leg in "${running[@]}"; do kill -- "-$leg" 2> /dev/null || true; done; rm -rf "$logs"' EXIT

# start NAME COMMAND...: begin a leg in the background.
start() {
    (
        TIMEFORMAT="$1 took %0R seconds."
        time "${@:2}"
    ) > "$logs/$1" 2>&1 < /dev/null &
    running[$1]=$!
}

# finish NAME...: wait for these legs, and show what each has written.
finish() {
    local name
    for name; do
        local outcome=passed
        wait "${running[$name]}" || { outcome=FAILED; failed+=("$name"); }
        unset "running[$name]"
        printf '\n== %s: %s\n' "$name" "$outcome"
        cat "$logs/$name"
    done
}

# Wait for every leg that is left, and end the script: with failure if any leg has failed.
conclude() {
    finish "${!running[@]}"
    [ ${#failed[@]} = 0 ] || { printf '\nFailed: %s\n' "${failed[*]}"; exit 1; }
    exit 0
}
