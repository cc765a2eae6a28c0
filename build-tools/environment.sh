# Sourced by the scripts beside it: enter the checkout and its locked environment, made on first use.
# PYTHON names the interpreter, and TOOLKIT is cu12 or cu13, or docs for the site's generator alone.
cd "$(dirname "$0")/.."
toolkit=${TOOLKIT:-cu12}
lock=build-tools/locks/$toolkit.txt
environment=$PWD/.venv-$toolkit
wanted=$(pwd; "${PYTHON:-python3}" -VV; cat "$lock" pyproject.toml | cksum)

if [ "$(cat "$environment/made-from" 2>/dev/null)" != "$wanted" ]; then
    echo "Setting up $environment" >&2
    "${PYTHON:-python3}" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "cubinet needs Python 3.11 to 3.14; set PYTHON.")'
    "${PYTHON:-python3}" -m venv --clear "$environment"
    "$environment/bin/python" -m pip install --quiet --no-deps --requirement "$lock"
    [ "$toolkit" = docs ] ||
        "$environment/bin/python" -m pip install --quiet --no-deps --no-build-isolation --editable .
    echo "$wanted" > "$environment/made-from"
fi
PATH=$environment/bin:$PATH
