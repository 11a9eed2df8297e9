#!/bin/sh
# check_install.sh PYTHON REQUIREMENT: installs a wheel or a git URL into a new virtual environment,
# and solves a problem from Python and from the command, with no system LLVM or OpenBLAS loaded.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$(dirname "$0")/../../examples/helmholtz.pde" "$scratch"
"$1" -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install --quiet --disable-pip-version-check "$2" pygments
cd "$scratch"
export PATH="$scratch/venv/bin:/usr/bin" UDUNITS2_XML_PATH=/missing LD_DEBUG=files LD_DEBUG_OUTPUT="$scratch/loaded"

pdec run helmholtz.pde --set solve.tolerance=1e-3 >/dev/null
python -c 'import pdec
assert pdec.load("helmholtz.out").status == "converged"
assert pdec.solve("helmholtz.pde", settings={"solve.tolerance": 1e-3}).errors["u"] < 1e-2
rod = pdec.solve("domain x in [0, 500 [mm]]; field u; u = x")
assert rod.coordinates[0].high == 0.5'
pygmentize -f raw helmholtz.pde | grep -q "Keyword.Declaration.*domain"
if grep -hE 'file=lib(LLVM|openblas|lapack|blas|cairo|X11)[.]' loaded.*; then
    exit 1
fi
echo "the installed package works"
