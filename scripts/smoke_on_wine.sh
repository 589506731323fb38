#!/usr/bin/env bash
# Runs smoke.py on Python for Windows, under Wine. It needs micromamba, uv and Debian's packages wine, wine64 and
# binutils-mingw-w64-x86-64. The folder that is named, or else build/wine, is kept for the next run.
set -euo pipefail
cd "$(dirname "$0")/.."
home=$(realpath --canonicalize-missing "${1:-build/wine}")
python=3.11 # later ones call functions that Debian 12's Wine lacks

[ -e "$home/python/python.exe" ] ||
    micromamba create --quiet --yes --prefix "$home/python" --platform win-64 --channel conda-forge python=$python
uv pip install --quiet --target "$home/python/Lib/site-packages" --reinstall-package mm2nn \
    --python-platform windows --python-version $python --constraint constraints.txt .

# Libraries written in Rust take random numbers from a DLL that Debian 12's Wine lacks. This one passes the call on.
printf 'LIBRARY bcryptprimitives\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$home/random.def"
x86_64-w64-mingw32-ld --shared --entry 0 -o "$home/python/bcryptprimitives.dll" "$home/random.def"

unset PYTHONPATH
export WINEPREFIX=$home/prefix WINEDEBUG=-all LC_ALL=C.UTF-8
export WINEDLLOVERRIDES="ucrtbase,vcruntime140,vcruntime140_1,msvcp140=n,b" # Microsoft's, which numpy needs whole
export WINEPATH="Z:$home/python/Library/bin"
[ -d "$WINEPREFIX" ] || wine winecfg -v win10
wine "$home/python/python.exe" scripts/smoke.py </dev/null 2>&1 | cat # Wine's Python needs pipes or a console
