# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
#
# Set-up shared by the contrib commands: packages, UCX's source, and the build.
# Sourced with $top set to the top of the source tree.

: "${top:?}"
build=$top/build
obj=$build/obj
prefix=$build/install
ucx_prefix=/usr
ucx_src=

# What any build needs; each command adds its own.
packages=(autoconf automake libtool make gcc libc6-dev dpkg-dev xz-utils
    libucx-dev ucx-utils libibverbs-dev librdmacm-dev libopenmpi-dev openmpi-bin)

say() {
    echo "== $*" >&2
}

die() {
    echo "$0: $*" >&2
    exit "${failure_status:-1}"
}

# logged NAME COMMAND...: show the output only if the command fails
logged() {
    local log=$build/$1.log
    shift
    "$@" >"$log" 2>&1 </dev/null || {
        tail -n 40 "$log" >&2
        die "'$*' failed; its whole output is in $log"
    }
}

# when_idle COMMAND...: give it only the time that other programs leave
when_idle() {
    if chrt --idle 0 true 2>/dev/null; then
        chrt --idle 0 "$@"
    else
        nice -n 19 "$@"
    fi
}

is_debian_12() {
    grep -qsx 'ID=debian' /etc/os-release &&
        grep -qsx 'VERSION_ID="12"' /etc/os-release
}

install_packages() {
    local package missing=() as_root=()

    is_debian_12 || die "this command sets up only Debian 12. Elsewhere, install
what these Debian packages hold, with UCX 1.13 to 1.22 and its source tree:
  $*
Then follow \"Building by hand\" in docs/install.md."

    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    say "Installing ${missing[*]}"
    if ((EUID != 0)); then
        as_root=(sudo)
        { command -v sudo >/dev/null && sudo true; } ||
            die "packages are missing, and sudo is not available. As root, run:
  apt-get install ${missing[*]}"
    fi

    # One unreachable source fails the update, and may not matter.
    "${as_root[@]}" apt-get update >"$build/apt-update.log" 2>&1 ||
        say "'apt-get update' failed (see $build/apt-update.log); going on"
    logged apt "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}"
}

# enter_private_apt TYPE DIR [OPTION...]: go to DIR, and fetch fresh lists there from a copy
# of the system's sources, as deb or deb-src. That needs no privileges, and leaves
# apt's own state alone. Sets apt_options to use those lists.
enter_private_apt() {
    local file
    apt_options=(-o Dir::Etc::SourceList=/dev/null
        -o "Dir::Etc::SourceParts=$2/apt/sources" -o "Dir::State::Lists=$2/apt/lists"
        -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= "${@:3}")

    cd "$2" && mkdir -p apt/sources apt/lists/partial || return
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
        [[ ! -r $file ]] ||
            sed -E "s/^(\s*)deb\s/\1$1 /; s/^Types:.*/Types: $1/" \
                "$file" >"apt/sources/${file##*/}"
    done

    # Not every source has what we need, or answers.
    apt-get "${apt_options[@]}" update || true
}

# download_source PACKAGE=VERSION DIR: unpack it in DIR
download_source() (
    enter_private_apt deb-src "$2" && apt-get "${apt_options[@]}" source "$1"
)

# Sets cache to a folder for downloads.
find_cache() {
    cache=${XDG_CACHE_HOME:-${HOME:-}/.cache}/xrcinline
    if ! mkdir -p "$cache" 2>/dev/null || [[ ! -w $cache ]]; then
        cache=$build/cache
        mkdir -p "$cache"
    fi
}

# Sets ucx_src to the source tree of the installed UCX, unless one was given.
find_ucx_source() {
    local version scratch

    [[ -z $ucx_src ]] || return 0

    version=$(dpkg-query -W -f '${source:Version}' libucx-dev)
    find_cache
    ucx_src=$cache/ucx-$version
    [[ ! -f $ucx_src/configure.ac ]] || return 0

    say "Fetching the source of UCX $version, for its headers"
    scratch=$(mktemp -d "$cache/download.XXXXXX")
    logged source download_source "ucx=$version" "$scratch"
    rm -rf "$ucx_src"
    mv -T "$scratch"/ucx-*/ "$ucx_src"
    rm -rf "$scratch"
}

# Configure again only if the options changed, or the packages that it looks for.
configure_build() {
    # Optimizing the tests would take longer than it saves.
    local options=("--prefix=$prefix" "--with-ucx=$ucx_prefix" "--with-ucx-src=$ucx_src" CXXFLAGS=-O0)
    local stamp

    [[ -z ${CI:-} ]] || options+=(--enable-werror)
    [[ -z ${CI:-}${is_for_tests:-} ]] || options+=(--enable-assertions)
    stamp="${options[*]} $(dpkg-query -W "${packages[@]}" g++ libgtest-dev 2>/dev/null || true)"

    [[ -x $top/configure ]] || logged autogen "$top/autogen.sh"
    if [[ ! -f $obj/Makefile || $(cat "$obj/stamp" 2>/dev/null) != "$stamp" ]]; then
        mkdir -p "$obj"
        [[ ! -f $obj/Makefile ]] || logged clean make -C "$obj" clean
        logged configure env -C "$obj" "$top/configure" "${options[@]}"
        echo "$stamp" >"$obj/stamp"
    fi
}

# set_up [PACKAGE...]: leave xrcinline installed in $prefix, and in PATH
set_up() {
    [[ $top != *[[:space:]:]* ]] ||
        die "libtool and LD_PRELOAD cannot work in '$top': move the tree to a path with no space or colon"
    mkdir -p "$build" || die "cannot write to $top: work in a copy of your own"

    install_packages "${packages[@]}" "$@"
    find_ucx_source
    say "Building in $obj"
    configure_build
    logged make make -C "$obj" -j "$(nproc)" install

    export PATH=$prefix/bin:$PATH
    if [[ $ucx_prefix != /usr ]]; then
        export PATH=$ucx_prefix/bin:$PATH
        export LD_LIBRARY_PATH=$ucx_prefix/lib:$ucx_prefix/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    fi
    if ((EUID == 0)); then
        export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    fi
}

# take_ucx_options "$@": leaves the others in the array "arguments". Another UCX
# gets a build folder of its own.
take_ucx_options() {
    local argument folder

    arguments=()
    for argument; do
        if [[ $argument != --with-ucx=* && $argument != --with-ucx-src=* ]]; then
            arguments+=("$argument")
            continue
        fi

        folder=${argument#*=}
        [[ -d $folder ]] || die "${argument%%=*} takes a folder, and '$folder' is none"
        case $argument in
        --with-ucx=*) ucx_prefix=$(realpath -- "$folder") ;;
        *) ucx_src=$(realpath -- "$folder") ;;
        esac
    done
    [[ $ucx_prefix != /usr ]] || return 0

    [[ -n $ucx_src ]] || die "--with-ucx also needs --with-ucx-src=DIR, the source of that release"
    build_apart
}

build_apart() {
    build=$top/build/ucx-$(cksum <<<"$ucx_prefix" | cut -d ' ' -f 1)
    obj=$build/obj
    prefix=$build/install
}

# takes_no_arguments "$@": --help prints the comment at the top of the command
takes_no_arguments() {
    case ${1-} in
    '') ;;
    -h | --help)
        sed -n '4,/^$/s/^# \?//p' "$0"
        exit 0
        ;;
    *) die "unknown argument '$1'; try --help" ;;
    esac
}
