#!/usr/bin/env bash
# Builds the wheel, installs it into an environment outside the checkout, and runs its tests there with no cargo
# on the path. With `slow`, it runs those that need PyTorch instead.
set -euo pipefail
cd "$(dirname "$0")/.."

home="${XDG_CACHE_HOME:-$HOME/.cache}/gelato-ci"
if [[ "${1:-}" == slow ]]; then
  venv=$home/wheel-slow requirements=slow-requirements.txt marks=slow tests=python/tests/test_stages.py
else
  venv=$home/wheel requirements=requirements.txt marks="not slow" tests=python/tests
fi
[[ -x "$venv/bin/python" ]] || python3 -m venv --clear "$venv"
"$venv/bin/python" -m pip install --quiet maturin==1.17.1 --requirement "python/tests/$requirements"

wheels=$(mktemp -d)
trap 'rm -rf "$wheels"' EXIT
"$venv/bin/maturin" build --release --out "$wheels"
"$venv/bin/python" -m pip uninstall --quiet --yes gelato gelato-rl
"$venv/bin/python" -m pip install --quiet "$wheels"/*.whl
PATH="$venv/bin:/usr/bin:/bin" pytest -q -p no:cacheprovider -m "$marks" "$tests"
