#!/usr/bin/env bash
# Builds the kernels with a sanitizer and runs the kernel tests on that build. Needs GCC on Linux.
#   address  every CPU instruction set, under AddressSanitizer
#   thread   the CUDA device path on the emulator, under ThreadSanitizer
set -euo pipefail
python=$1 sanitizer=$2
build=$PWD/build/$sanitizer

rm -rf "$build"
"$python" -m pip install --quiet --no-deps --target "$build" . \
  --config-settings cmake.define.PINEUGODE_SANITIZE="$sanitizer" \
  --config-settings cmake.define.PINEUGODE_CUDA=OFF

case $sanitizer in
  address) runtime=libasan.so tests=(tests/ops/test_{kernels,large,encoder,odd_inputs}.py) ;;
  thread) runtime=libtsan.so tests=(tests/ops/test_{kernels,large,encoder}.py -k emulator) ;;
esac

# Python leaks by design. Torch's OpenMP runtime is opaque to ThreadSanitizer, so it gets one
# thread there. Older sanitizer runtimes cannot start under wide address randomisation.
run() {
  setarch -R env PYTHONPATH="$build" ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=halt_on_error=1 \
    OMP_NUM_THREADS="$([ "$sanitizer" = thread ] && echo 1 || echo 2)" \
    LD_PRELOAD="$(g++ -print-file-name=$runtime) $(g++ -print-file-name=libstdc++.so)" \
    "$python" "$@"
}
run -c "import _pineugode_kernels as k; assert k.__file__.startswith('$build'), k.__file__"
run -m pytest --quiet --capture=sys "${tests[@]}"
