# What .ci/run and .ci/release share: a scratch folder, a fresh venv, and ways to build.
# They run as root on Debian.
set -euo pipefail
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

step "tools"
apt-get update -qq
debian() { DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null; }
debian doctest-dev qemu-user clang libclang-rt-dev libomp-dev
python3 -m venv "$work/venv"
source "$work/venv/bin/activate"
pip install --quiet cmake ninja cmeel-eigen
packages=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')

# build NAME [CMake's arguments]: this project, or the one that -S names, into $work/NAME.
build() {
    cmake -G Ninja -S . -B "$work/$1" -DCMAKE_PREFIX_PATH="$packages" -DMERCER_WERROR=ON "${@:2}" >/dev/null
    cmake --build "$work/$1"
}

# The embedding example's two programs.
run_examples() {
    "$work/$1/embed"
    "$work/$1/serve" tests/saved_models/version_1/pipeline.mercer 0.5 1 1.5
}
