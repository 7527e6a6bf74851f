# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
# shellcheck disable=SC2154 # setup.sh comes first, and has the variables
#
# What the benchmark compares with, beyond Debian's packages. Each is installed
# once, in the cache.

# Debian's UCX has assertions and parameter checks, which slow posix more than
# they slow us. These are the options of UCX's contrib/configure-release.
build_release_ucx() (
    local scratch
    scratch=$(mktemp -d "$cache/build.XXXXXX")
    trap 'rm -rf "$scratch"' EXIT

    cp -a "$ucx_src/." "$scratch" && cd "$scratch" && autoreconf -fi &&
        ./configure "--prefix=$ucx_prefix" --enable-mt --enable-cma --enable-devel-headers \
            --disable-logging --disable-debug --disable-assertions --disable-params-check \
            --disable-static --disable-numa --without-mlx5-dv --without-rdmacm --without-java \
            --without-go --without-cuda --without-rocm --without-fuse3 &&
        make -j "$(nproc)" install && touch "$ucx_prefix/complete"
)

use_release_ucx() {
    mkdir -p "$build" || die "cannot write to $top: work in a copy of your own"
    install_packages "${packages[@]}" g++ pkg-config
    find_ucx_source
    find_cache
    ucx_prefix=$cache/release-${ucx_src##*/}
    if [[ ! -f $ucx_prefix/complete ]]; then
        say "Making a release build of UCX in $ucx_prefix"
        logged release-ucx build_release_ucx
    fi
    build_apart
}

# Intel MPI has MPICH's ABI, so one program serves both.
add_other_mpis() {
    local package peers
    find_cache
    peers=$cache/peers

    for package in mpich impi_rt; do
        [[ ! -x $peers/$package/bin/mpiexec.hydra ]] || continue
        if ! command -v micromamba >/dev/null; then
            say "Leaving out $package: put micromamba in PATH to have it installed"
        elif ! micromamba create -y -p "$peers/$package" --override-channels -c conda-forge \
            "$package" >"$build/$package.log" 2>&1; then
            say "Leaving out $package, which did not install: see $build/$package.log"
        fi
    done
    [[ -x $peers/mpich/bin/mpiexec.hydra ]] || return 0

    logged mpich-steps gcc -O2 -falign-loops=64 -I "$peers/mpich/include" "$top/bench/steps.c" \
        -L "$peers/mpich/lib" -lmpi -Wl,--allow-shlib-undefined -o "$obj/bench/steps-mpich"
    places+=(--mpich "$peers/mpich")
    [[ ! -x $peers/impi_rt/bin/mpiexec.hydra ]] || places+=(--intel-mpi "$peers/impi_rt")
}
