#!/usr/bin/env bash
# Type-checks the workspace for another system, such as x86_64-pc-windows-msvc. It needs
# that target's standard library, and no C compiler for it: nothing is linked or run.
set -euo pipefail
cd "$(dirname "$0")/.."
target=$1

# These name the C libraries of ring, zstd and mimalloc, so that cargo skips their build scripts.
skipped=()
for library in $(cargo metadata --format-version 1 --locked | grep -oE '"links":"(ring_core[^"]*|zstd|mimalloc)"' | cut -d'"' -f4); do
  skipped+=(--config "target.$target.$library.rustc-link-lib=[]")
done

# Other build scripts get a compiler that does nothing, and an archiver that writes an empty library.
archiver=$(mktemp)
trap 'rm -f "$archiver"' EXIT
cat >"$archiver" <<'END'
#!/bin/sh
for argument; do case $argument in *.a | *.lib) touch "${argument#-out:}" ;; esac; done
END
chmod +x "$archiver"
TARGET_CC=true TARGET_AR=$archiver cargo check --workspace --locked --target "$target" --features blake3/pure "${skipped[@]}" "${@:2}"
