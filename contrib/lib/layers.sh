# shellcheck shell=bash
# SPDX-License-Identifier: BSD-3-Clause
#
# Which folders of src may include which. docs/architecture.md has the picture.

module=uct/ib/xrcinline

# may_include FOLDER: the folders below it, by their paths from src
may_include() {
    case $1 in
    os | launch) ;;
    queue | heap) echo os ;;
    softhca | softhca/*) echo os softhca softhca/lib ;;
    tools) echo os launch softhca "$module/base" ;;
    "$module/loader") echo launch "$module/ucp" ;;
    "$module/base") echo os launch ;;
    "$module/ucp") echo os launch "$module/base" ;;
    "$module/verbs/md" | "$module/memory/md") echo os heap "$module/base" ;;
    "$module/verbs/conn") echo "$module/verbs/md" "$(may_include "$module/verbs/md")" ;;
    "$module/verbs") echo "$module/verbs/conn" "$(may_include "$module/verbs/conn")" ;;
    "$module/memory/proto") echo queue "$module/memory/md" "$(may_include "$module/memory/md")" ;;
    "$module/memory") echo "$module/memory/proto" "$(may_include "$module/memory/proto")" ;;
    esac
}

# includes: a line "FILE HEADER" for each of our headers that a file includes.
# It runs in src.
includes() {
    local file header

    grep -rE --include='*.[ch]' '^#include [<"]' -- * | sed -E 's/:#include [<"]([^>"]*).*/ \1/' |
        while read -r file header; do
            if [[ -f ${file%/*}/$header ]]; then
                echo "$file $(realpath --relative-to=. "${file%/*}/$header")"
            elif [[ -f $header ]]; then
                echo "$file $header"
            fi
        done
}

# check_layers SRC: no file includes a folder above it, and the modules of the
# devices and of the fabric, each a .c file with its header, form no cycle
check_layers() (
    local file header pairs status=0

    cd "$1" || return
    pairs=$(includes)
    while read -r file header; do
        if [[ " ${file%/*} $(may_include "${file%/*}") " != *" ${header%/*} "* ]]; then
            echo "src/$file includes src/$header, which is not in a layer below it" >&2
            status=1
        fi
    done <<<"$pairs"

    grep -E "^(os|queue|heap|softhca/fabric|$module/(memory|verbs))/" <<<"$pairs" | sed -E 's/\.[ch]( |$)/ /g' |
        tsort >/dev/null || status=1
    return $status
)
