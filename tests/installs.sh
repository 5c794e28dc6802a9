#!/usr/bin/env bash
# Installs HEAD as users do, each time into a new environment, and runs the demo outside the checkout.
#   tests/installs.sh [CASE...]
# UV names uv. The sdist and the wheel stay in build/installs/, and are reused for the same commit.
set -uo pipefail

# Each source meets each installer, and all three toolchains come up, in two native builds.
cases=$(grep -v '^#' << 'END'
# name        source  installer  toolchain  python  torch   extras       demo steps
git-pip       git     pip        none       pinned  latest  plot         20
git-uv        git     uv         none       latest  latest  plot         no
sdist-pip     sdist   pip        none       pinned  oldest  plot         no
sdist-uv      sdist   uv         compiler   latest  latest  all          20
wheel-pip     wheel   pip        nvcc       pinned  latest  all          default
wheel-uv      wheel   uv         nvcc       pinned  oldest  plot,operon  20
END
)

root=$(cd "$(dirname "$0")/.." && pwd)
uv=$(realpath "$(command -v "${UV:-uv}")") || exit
commit=$(git -C "$root" rev-parse HEAD)
built=$root/build/installs/$commit
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
git clone --quiet "$root" "$work/checkout" && cd "$work" || exit

declare -A pythons=([pinned]=$(cat checkout/.python-version) [latest]=3.15)
declare -A torches=([oldest]=$(grep -oP '"torch>=\K[\d.]+' checkout/pyproject.toml | sed 's/.*/torch==&.0/') [latest]=torch)
export CUDAARCHS=${CUDAARCHS:-75} # The oldest alone, as each takes minutes.
unset PYTHONPATH PINEUGODE_DATA CC CXX CUDACXX CUDA_PATH

# Prints a PATH with all of this machine's programs, but for those that the toolchain lacks.
path_with() {
  local folder=$work/path-$1 folders
  IFS=: read -ra folders <<< "$PATH"
  mkdir -p "$folder"
  find -H "${folders[@]}" -maxdepth 1 ! -type d -exec cp -sn -t "$folder" {} + 2> /dev/null
  [[ $1 == nvcc ]] || rm -f "$folder/nvcc"
  [[ $1 != none ]] || rm -f "$folder"/{cc,CC,*gcc*,*++*,clang*,cmake,ninja,*make}
  echo "$folder"
}

requirement() {
  if [[ $1 != git && ! -d $built/sdist ]]; then
    "$uv" build --sdist --out-dir "$built/sdist" checkout >&2
  fi
  case $1 in
    git) echo "git+file://$work/checkout" ;;
    sdist) echo "file://$(echo "$built"/sdist/*.tar.gz)" ;;
    wheel)
      compgen -G "$built/*.whl" > /dev/null ||
        "$uv" build --wheel --python "${pythons[pinned]}" --out-dir "$built" "$built"/sdist/*.tar.gz >&2 || return
      python3 checkout/tests/contents.py checkout "$built"/sdist/*.tar.gz "$built"/*.whl >&2 || return
      echo "file://$(echo "$built"/*.whl)"
      ;;
  esac
}

check() {
  local source=$1 installer=$2 toolchain=$3 python=$4 torch=$5 extras=$6 steps=$7 address install
  rm -rf venv runs
  address=$(requirement "$source")
  "$uv" venv --seed --python "${pythons[$python]}" venv
  # Always by uv, whose hard links spare each case the copying of torch's gigabytes.
  "$uv" pip install --quiet --python venv "${torches[$torch]}"
  install=(venv/bin/pip install --no-cache-dir)
  [[ $installer == pip ]] || install=("$uv" pip install --python venv)
  local path=$(path_with "$toolchain")

  PATH=$path "${install[@]}" "pineugode @ $address"
  venv/bin/python checkout/tests/installed.py "$toolchain"

  PATH=$path "${install[@]}" "pineugode[$extras] @ $address"
  [[ $steps != no ]] || return 0 # On the fallback it takes minutes, so one such case is enough.
  [[ $steps != default ]] || steps=
  XDG_CACHE_HOME=$work/cache venv/bin/pineugode demo --out runs/demo ${steps:+--steps "$steps"}
  ls runs/demo/{idm,social-force}-{forecasts,training,law}.png
}

summary=() status=0
while read -r -u 3 name settings; do
  [[ $# == 0 || " $* " == *" $name "* ]] || continue
  echo "== $name"
  start=$SECONDS verdict=passed
  (set -e && check $settings)
  (($? == 0)) || verdict=FAILED status=1
  summary+=("$(printf '%-10s %s in %d s' "$name" "$verdict" $((SECONDS - start)))")
  echo "== ${summary[-1]}"
done 3<<< "$cases"
printf '%s\n' "== $commit" "${summary[@]:?no case has that name}"
exit $status
