# What the scripts share that build the kernels in other ways. They run in the active environment,
# which needs netewas[test], meson-python, ninja and cython.
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Between them, these call every kernel.
kernel_tests=(tests/solvers tests/model tests/pinned tests/baselines/test_fitted_rivals.py
  tests/inputs/test_count_files.py tests/designs/test_read_counts.py tests/designs/test_region_scan.py)

# Builds in $work/build, and puts that netewas ahead of the installed one.
install_build() {
  meson compile -C "$work/build" >"$work/build.log" || { cat "$work/build.log"; return 1; }
  mkdir -p "$work/path"
  cp -r src/netewas "$work/path"
  cp "$work"/build/csrc/*.so "$work/path/netewas/_kernels"
  export PYTHONPATH="$work/path"
}
