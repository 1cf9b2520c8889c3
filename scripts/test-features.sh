#!/usr/bin/env bash
# Builds the optional features together, and tests each: the mathematics on its device, and whole pipelines
# against the default backend.
#   scripts/test-features.sh [tch] [wgpu] [faiss]    by default, all three
set -euo pipefail
cd "$(dirname "$0")/.."
features=("$@")
((${#features[@]})) || features=(tch wgpu faiss)
has() { [[ " ${features[*]} " == *" $1 "* ]]; }

# Mesa's Vulkan driver runs wgpu on the CPU, which gelato takes only when asked. `DiscreteGpu(0)` tests a card.
export CUBECL_WGPU_DEFAULT_DEVICE=${CUBECL_WGPU_DEFAULT_DEVICE:-Cpu}
if ((EUID == 0)) && hash apt-get 2>/dev/null; then
  packages=()
  has wgpu && packages+=(libvulkan1 mesa-vulkan-drivers)
  has faiss && packages+=(cmake libopenblas-dev liblapack-dev)
  ((${#packages[@]} == 0)) || { apt-get update -qq && apt-get install -qq --no-install-recommends "${packages[@]}"; }
fi

# A folder of its own and little optimisation: the features rebuild most crates, and wgpu's are large.
export CARGO_TARGET_DIR=${XDG_CACHE_HOME:-$HOME/.cache}/gelato-ci/features CARGO_PROFILE_RELEASE_OPT_LEVEL=1
# Tests run side by side, and libtorch's own threads would only wait for each other.
export OMP_NUM_THREADS=1
# The kernels are so small that Mesa's threads cost more than they save.
export LP_NUM_THREADS=0
run_tests() {
  local arguments=(--workspace --locked --features "${features[*]}" "$@")
  if has tch; then scripts/libtorch.sh cpu test "${arguments[@]}"; else cargo test --release "${arguments[@]}"; fi
}

devices=()
has tch && devices+=(libtorch)
has wgpu && devices+=(wgpu)
for device in "${devices[@]}"; do
  GELATO_TEST_DEVICE=$device run_tests --lib
  GELATO_TEST_DEVICE=$device run_tests --test cli another_device
done
if has faiss; then run_tests --test cli faiss; fi
