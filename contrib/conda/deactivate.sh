# shellcheck shell=sh
# SPDX-License-Identifier: BSD-3-Clause
#
# Undo activate.sh, and keep what the user has set before it or since.

# xrcinline_remove VARIABLE LIST ITEM
xrcinline_remove() {
    case :$2: in
    :"$3":) unset "$1" ;;
    *:"$3":*) export "$1=$(printf '%s\n' "$2" | tr : '\n' | grep -Fvx -- "$3" | paste -s -d : -)" ;;
    esac
}

xrcinline_remove UCX_PLUGIN_PATH "${UCX_PLUGIN_PATH-}" "$CONDA_PREFIX/lib/xrcinline"
xrcinline_remove LD_PRELOAD "${LD_PRELOAD-}" "$CONDA_PREFIX/lib/xrcinline/libuct_xrcinline.so.0"
[ "${UCX_ALLOC_PRIO-a}" != "${XRCINLINE_CONDA_ALLOC_PRIO-b}" ] || unset UCX_ALLOC_PRIO
unset XRCINLINE_CONDA_ALLOC_PRIO
unset -f xrcinline_remove
