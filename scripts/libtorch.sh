#!/usr/bin/env bash
# Builds gelato with the `tch` feature, which `--device cuda` and `--device libtorch` need.
#   scripts/libtorch.sh [cpu|cuda] [CARGO COMMAND AND ARGUMENTS]    by default: cpu build
# It takes libtorch 2.9 from LIBTORCH, else from the PyTorch of `python3`, else it fetches it once.
set -euo pipefail
cd "$(dirname "$0")/.."
flavour=cpu
if [[ ${1:-} == cpu || ${1:-} == cuda ]]; then
  flavour=$1
  shift
fi

# The folder of a Python's PyTorch, if that is the right one.
torch_of() {
  "$1" -c "import torch
assert torch.__version__.startswith('2.9.') and ('$flavour' == 'cpu' or torch.version.cuda)
print(torch.__path__[0])" 2>/dev/null
}

if [[ -z ${LIBTORCH:-} ]] && ! LIBTORCH=$(torch_of python3); then
  home=${XDG_CACHE_HOME:-$HOME/.cache}/gelato/libtorch-$flavour
  if [[ $flavour == cpu ]] && hash micromamba 2>/dev/null; then
    [[ -f $home/lib/libtorch.so ]] || micromamba create --yes --prefix "$home" --channel conda-forge 'libtorch=2.9.*=cpu*'
    LIBTORCH=$home
  elif ! LIBTORCH=$(torch_of "$home/bin/python"); then
    python3 -m venv --clear "$home"
    "$home/bin/python" -m pip install 'torch==2.9.*'
    LIBTORCH=$(torch_of "$home/bin/python")
  fi
fi
echo "libtorch: $LIBTORCH" >&2
export LIBTORCH LD_LIBRARY_PATH=$LIBTORCH/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
cargo "${1:-build}" --release --features tch "${@:2}"
