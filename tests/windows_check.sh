#!/usr/bin/env bash
# Run pytest with a Windows Python: directly on Windows, and under Wine elsewhere.
# Usage: tests/windows_check.sh path/to/python.exe [pytest arguments]
set -euo pipefail

if [ ! -f "${1:-}" ]; then
    echo "Name a Windows Python: make windows-check WINDOWS_PYTHON=path/to/python.exe" >&2
    exit 2
fi
python=$(realpath "$1")
shift
cd "$(dirname "$0")/.."

case "$OSTYPE" in
msys* | cygwin*) exec "$python" -m pytest "$@" ;;
esac

# conda keeps its DLLs in Library\bin, and NumPy needs functions that Wine's own C runtime lacks.
export WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b"
folder=$(winepath --windows "$(dirname "$python")")
export WINEPATH="$folder;$folder\\Library\\bin" PYTHONPATH="$(winepath --windows .)"
# Under Wine, Python starts only if its standard streams are pipes, and Dask never finishes
# calibrating its clock.
echo | wine "$python" -m pytest -p no:cacheprovider -k "not dask" "$@" 2>&1 | cat
