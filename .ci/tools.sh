# shellcheck shell=bash
# What .ci/run and .ci/release share: a clean copy of the sources, caches, builds and timed steps.
set -euo pipefail

repository=$(cd "$(dirname "$0")/.." && pwd)
cache=${MERCER_CI_CACHE:-$HOME/.cache/mercer-ci}
work=$cache/work

# Paths end up in precompiled headers and in the caches' keys, so every run works at the same path,
# one run at a time. What a run built stays there until the next, for a look after a failure.
mkdir -p "$cache"
exec {lock}>"$cache/lock"
flock "$lock"
rm -rf "$work"
mkdir -p "$work/sources/mercer"
git -C "$repository" ls-files -z --cached --others --exclude-standard |
    tar -C "$repository" --null --ignore-failed-read -T - -c | tar -C "$work/sources/mercer" -x
cd "$work/sources/mercer"

unset PYTHONPATH
python3 -m venv "$work/venv"
source "$work/venv/bin/activate"
packages=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')

cores=$(nproc)
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}
export CXX=${CXX:-g++} # Otherwise each Python names its own, and their builds share no cache.
export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$work/sources
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_ctime,include_file_mtime
export MYPY_CACHE_DIR=$cache/mypy
export OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 # as in tests/run

# debian PACKAGE...: installs them, unless the system has them all.
debian() {
    if [[ $(dpkg-query --show --showformat='${db:Status-Abbrev}\n' "$@" 2>&1 | sort -u) != "ii " ]]; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
    fi
}

# configure NAME [CMake's arguments]: the project in the current folder, or the one that the
# arguments name, into build/NAME.
configure() {
    cmake -G Ninja -B "build/$1" --log-level=WARNING -Wno-unused-cli -DMERCER_WERROR=ON \
        -DCMAKE_PREFIX_PATH="$packages;$work/prefix;$PWD/build/tests/tests/cpp/doctest/usr" "${@:2}"
}

build() {
    configure "$@"
    cmake --build "build/$1" -- --quiet
}

# Without the flag, Clang rejects a cached precompiled header because Eigen's files are newer.
build_with_clang() {
    build "$@" -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS="-Xclang -fno-pch-timestamp"
}

run_ctest() {
    ctest --test-dir "build/$1" --output-on-failure --no-tests=error --parallel "$cores"
}

run_pytest() {
    python -m pytest --quiet --numprocesses="$cores" --dist=worksteal "$@"
}

# The embedding example's programs.
run_examples() {
    "build/$1/embed"
    "build/$1/serve" tests/saved_models/version_1/pipeline.mercer 0.5 1 1.5
    "build/$1/serve_table" tests/saved_models/version_2/tabular_regressor.mercer 0.5 "" 1
}

# run_clang_tidy [the arguments of tidy.py]
run_clang_tidy() {
    configure tidy -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DMERCER_BUILD_BENCH=ON \
        -DMERCER_BUILD_PYTHON=ON -Dpybind11_DIR="$(python -m pybind11 --cmakedir)"
    # The wheel of clang-tidy has no omp.h, and it cannot parse GCC's.
    mkdir build/tidy/include
    cp "$(clang++ -print-file-name=include/omp.h)" build/tidy/include
    python .ci/tidy.py --build build/tidy --stamps "$cache/tidy" --repository "$repository" "$@"
}

# run_steps NAME...: runs each function step_NAME until one fails, then prints their times.
run_steps() {
    local name TIMEFORMAT='%0R %0U %0S'
    touch "$work/times"
    trap print_times EXIT
    for name; do
        printf '\n== %s (at %d s)\n' "$name" "$SECONDS"
        current_step=$name
        # The step's own errors go to the real stderr, and only the time to the file.
        { time "step_$name" 2>&3; } 3>&2 2>"$work/time"
        echo "$name $(<"$work/time")" >>"$work/times"
    done
    current_step=
}

print_times() {
    printf '\n%-20s %8s %8s\n' step seconds "CPU"
    awk '{ printf "%-20s %8d %8d\n", $1, $2, $3 + $4 }' "$work/times"
    printf '%-20s %8d\n' total "$SECONDS"
    [[ -z $current_step ]] || echo "The step $current_step failed."
}
