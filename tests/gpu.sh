#!/usr/bin/env bash
# Builds, tests, sanitizes and times the CUDA kernels with this machine's own tools, offline.
#   tests/gpu.sh [--out FOLDER] [STAGE...]
# PYTHON names the interpreter, and CUDAARCHS an architecture other than that of the GPU present.
set -uo pipefail

all=(ops models memcheck racecheck initcheck synccheck solvers epochs scaling)
root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3} architecture=${CUDAARCHS:-native} out=$root/runs/gpu stages=()

while (($#)); do
  if [[ $1 == --out && $# -gt 1 ]]; then
    out=$(realpath -m "$2")
    shift
  elif [[ " build ${all[*]} " == *" $1 "* ]]; then
    stages+=("$1")
  else
    echo "usage: $0 [--out FOLDER] [STAGE...], with stages among: build ${all[*]}" >&2
    exit 2
  fi
  shift
done
((${#stages[@]})) || stages=("${all[@]}")
cd "$root" && mkdir -p "$out" || exit

shopt -s nullglob
wheels=(.wheels/*.whl)
# Named after all that goes into it, so that stages which are run one by one share a build.
fingerprint=$({
  find csrc CMakeLists.txt pyproject.toml tests/gpu.sh -type f -print0 | sort -z | xargs -0 sha256sum
  echo "$architecture" "${wheels[@]}"
  "$python" -VV
  nvcc --version
  nvidia-smi --list-gpus
} 2>&1 | sha256sum)
site=${TMPDIR:-/tmp}/pineugode-gpu-$UID-${fingerprint:0:12}
export PYTHONPATH=$root:$site${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1 PINEUGODE_EXPECT_CUDA=1

install_offline() {
  "$python" -m pip install --no-index --no-deps --no-compile --no-cache-dir \
    --disable-pip-version-check --upgrade --target "$site" "$@"
}

compile() {
  if ((${#wheels[@]})); then
    install_offline --quiet "${wheels[@]}" || return
  fi
  "$python" - << 'END' || return
from importlib.util import find_spec

needed = "torch torchdiffeq pytest platformdirs webencodings scikit_build_core pybind11 pythran".split()
if missing := [name for name in needed if not find_spec(name)]:
    raise SystemExit(f"missing: {', '.join(missing)}; `make gpu-wheels` fetches wheels in advance")
END
  # GPU machines' images lag behind Python's releases.
  install_offline . --verbose --no-build-isolation --ignore-requires-python \
    --config-settings cmake.define.CMAKE_CUDA_ARCHITECTURES="$architecture" \
    --config-settings cmake.define.CMAKE_CUDA_FLAGS="-lineinfo -Xptxas=-v" > "$site/log" 2>&1 ||
    { cat "$site/log" && return 1; }
}

# Without this check, the tests would pass by skipping and the timings would be the fallback's.
expect_cuda() {
  "$python" - "$site" << 'END'
import sys
from pathlib import Path

import _pineugode_kernels as kernels
import torch

from pineugode import ops

if not Path(sys.argv[1]).samefile(Path(kernels.__file__).parent):
    raise SystemExit(f"{kernels.__file__} hides the new build; uninstall pineugode")
if not torch.cuda.is_available():
    raise SystemExit(f"torch {torch.__version__} sees no GPU")
(route,) = ops.explain(ops.pair_force, torch.eye(2, device="cuda"), [1.0, 1.0])
torch.cuda.synchronize()
if route.backend != "cuda":
    raise SystemExit(f"the CUDA kernels are not in use: {route.reason}")
print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, Python {sys.version.split()[0]}")
END
}

build() {
  [[ -d $site ]] || mkdir -m 700 "$site" || return
  [[ -O $site ]] || { echo "$site is another user's; set TMPDIR" && return 1; }
  if [[ ! -e $site/built ]]; then
    echo "building in $site"
    compile && touch "$site/built" || return
  fi
  "$python" tests/registers.py "$site/log" && expect_cuda
}

# Torch's allocator would hide each tensor in a large block, which it reuses.
sanitize() {
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 \
    compute-sanitizer --tool "$@" --error-exitcode 1 --launch-timeout 300 --show-backtrace device \
    "$python" -m pytest --verbose --capture=sys tests/ops/test_{kernels,large,encoder}.py -k cuda
}

run() {
  local ours=(--kernel-name kernel_substring=pineugode)
  case $1 in
    build) build ;;
    ops) "$python" -m pytest --durations 5 tests/ops ;;
    models) "$python" -m pytest tests/models tests/training -k "gpu or cuda" ;;
    # Torch probes the driver with calls that may fail, and our launches check their own.
    memcheck) sanitize memcheck "${ours[@]}" --padding 256 --report-api-errors no ;;
    racecheck | synccheck) sanitize "$1" "${ours[@]}" ;;
    # On every kernel, as it must see torch's write our inputs.
    initcheck) sanitize initcheck ;;
    solvers)
      "$python" benchmarks/solver_speed.py --device cuda --jobs "$((2 * $(nproc)))" --seconds 0.3 \
        --json "$out/solver_speed.json"
      ;;
    epochs) "$python" benchmarks/epoch_speed.py --device cuda --json "$out/epoch_speed.json" ;;
    scaling) "$python" benchmarks/scaling.py --device cuda --json "$out/scaling.json" ;;
  esac
}

summary=() status=0
attempt() {
  local start=$SECONDS verdict=passed
  echo "== $1"
  run "$1" 2>&1 | tee "$out/$1.log" || verdict=FAILED status=1
  summary+=("$(printf '%-10s %s in %d s' "$1" "$verdict" $((SECONDS - start)))")
  [[ $verdict == passed ]]
}

if attempt build; then
  for stage in "${stages[@]}"; do
    [[ $stage == build ]] || attempt "$stage"
  done
fi
printf '%s\n' "== logs are in $out" "${summary[@]}"
exit $status
