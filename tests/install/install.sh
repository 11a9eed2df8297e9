#!/bin/sh
# Installs under a temporary prefix, moves it, and uses it as someone without the checkout would.
set -eux
checkout=$1 build=$2 libdir=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
prefix=$scratch/moved

cmake --install "$build" --prefix "$scratch/first" >/dev/null
mv first "$prefix"
cp -r "$checkout/tests/install/client" "$prefix/share/doc/pdec/examples/shared_objects" .
cp shared_objects/train.c shared_objects/bratu.pde client

# Nothing installed can reach the checkout, since nothing names it.
if grep -rlF -e "$checkout/" -e "$build" "$prefix/bin" "$prefix/$libdir" "$prefix/include"; then
    exit 1
fi
# An empty RPATH entry would load libraries from the current directory.
for binary in "$build/pdec" "$build/libpdec.so" "$prefix/bin/pdec"; do
    if readelf -d "$binary" | grep -E 'R(UN)?PATH.*(\[:|::|:\])'; then
        exit 1
    fi
done
test -s "$prefix/share/man/man1/pdec.1"

"$prefix/bin/pdec" run client/decay.pde --threads 1
test -s decay.out/solution.png

cmake -S client -B client/build -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build client/build
test "$(client/build/decay decay.out/model.safetensors)" = 0.135

export PKG_CONFIG_PATH="$prefix/$libdir/pkgconfig" LD_LIBRARY_PATH="$prefix/$libdir"
pkg-config --cflags --libs pdec >pdec.flags
pkg-config --cflags --libs pdec-runtime >runtime.flags
cc client/decay.c @pdec.flags -o decay
test "$(./decay decay.out/model.safetensors)" = 0.135
cc client/train.c -I client/build client/build/libbratu.so @runtime.flags -o train
ldd train >libraries
grep -F "$prefix/$libdir/libpdec_runtime.so" libraries
if grep -e LLVM -e "not found" libraries; then
    exit 1
fi
