#!/bin/sh
# Runs the programs of examples/shared_objects, in the directory where they were built.
# Bratu's problem has a closed form, with u(0.5) = 0.1405392 and a slope of 0.5493527 at x = 0.
set -eu
readelf=$1 python=${2:-}
examples=$(dirname "$0")/../../../examples/shared_objects

fail() {
    echo "$*" >&2
    exit 1
}

prints() {
    wanted=$1
    shift
    output=$("$@") || fail "$* failed: $output"
    echo "$output" | grep -q -- "$wanted" || fail "$* printed $output, and not $wanted"
}

prints 'u(0.5) = 0.14054,' ./example_evaluate
prints 'u(0) = .*slope 0.5493' ./example_evaluate
prints 'step 3: u(0.5) = 0.1405392' ./example_newton
prints 'u(0.5) = 0.14054' ./example_train
[ -z "$python" ] || prints 'u(0.5) = 0.14054' "$python" "$examples/evaluate.py" libslab.so

libraries=$(ldd ./example_train)
case $libraries in
*LLVM*) fail "example_train loads LLVM" ;;
*libpdec_runtime*) ;;
*) fail "example_train does not load the runtime library" ;;
esac
if "$readelf" -d libslab.so libbratu.so | grep NEEDED | grep -Ev '\[lib(c|m|mvec)\.so'; then
    fail "an object needs more than the C and maths libraries"
fi

# Told so, glibc reports that the processor lacks these instructions.
if grep -qw avx2 /proc/cpuinfo && grep -qw fma /proc/cpuinfo; then
    export GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2
    prints 'failed with code 4' sh -c '! ./example_evaluate 2>&1'
    prints 'lacks instructions' sh -c '! ./example_train 2>&1'
fi
