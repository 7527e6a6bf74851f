# shellcheck shell=sh
# SPDX-License-Identifier: BSD-3-Clause
#
# Give xrcinline to every program that uses this conda environment's UCX.

xrcinline_folder=$CONDA_PREFIX/lib/xrcinline
xrcinline_config=$("$CONDA_PREFIX/bin/ucx_info" -c 2>/dev/null)

case $xrcinline_config in
*UCX_PLUGIN_PATH=*)
    xrcinline_list=$(printf '%s\n' "$xrcinline_config" | sed -n 's/^UCX_PLUGIN_PATH=//p')
    case :$xrcinline_list: in
    *:"$xrcinline_folder":*) ;;
    *) export UCX_PLUGIN_PATH="$xrcinline_folder${xrcinline_list:+:$xrcinline_list}" ;;
    esac

    # Peers can map what UCX allocates from xrcinline. Deactivating needs the copy.
    if [ -z "${UCX_ALLOC_PRIO+set}" ]; then
        XRCINLINE_CONDA_ALLOC_PRIO=$(printf '%s\n' "$xrcinline_config" |
            sed -nE '/^UCX_ALLOC_PRIO=/{s/^[^=]*=//; s/md:(sysv|posix)/md:xrcinline,&/; p}')
        export XRCINLINE_CONDA_ALLOC_PRIO UCX_ALLOC_PRIO="$XRCINLINE_CONDA_ALLOC_PRIO"
    fi
    ;;
*)
    # Before 1.22, UCX looks for no plugins.
    case :${LD_PRELOAD-}: in
    *:"$xrcinline_folder/libuct_xrcinline.so.0":*) ;;
    *) export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}$xrcinline_folder/libuct_xrcinline.so.0" ;;
    esac
    ;;
esac
unset xrcinline_folder xrcinline_config xrcinline_list
