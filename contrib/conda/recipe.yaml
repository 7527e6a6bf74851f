# SPDX-License-Identifier: BSD-3-Clause
#
# A recipe for rattler-build. contrib/conda/package gives it the three variables.

context:
  ucx: ${{ env.get("XRCINLINE_UCX_VERSION") }}

package:
  name: xrcinline
  version: ${{ env.get("XRCINLINE_VERSION") }}

source:
  path: ../..

build:
  string: ucx${{ ucx }}_${{ build_number }}
  script:
    env:
      XRCINLINE_UCX_SRC: ${{ env.get("XRCINLINE_UCX_SRC") }}
    content:
      - ./autogen.sh
      - >-
        ./configure "--prefix=$PREFIX" "--with-ucx=$PREFIX" "--with-ucx-src=$XRCINLINE_UCX_SRC"
        --disable-soft-hca MPICC=false
      - make -j "$CPU_COUNT" install
      - rm "$PREFIX"/lib/xrcinline/*.la
      - install -D -m 644 contrib/conda/activate.sh "$PREFIX/etc/conda/activate.d/xrcinline.sh"
      - install -D -m 644 contrib/conda/deactivate.sh "$PREFIX/etc/conda/deactivate.d/xrcinline.sh"

requirements:
  build:
    - ${{ compiler("c") }}
    - sysroot_${{ target_platform }} 2.28.*
    - autoconf
    - automake
    - libtool
    - make
  host:
    - ucx ==${{ ucx }}
    - rdma-core
  run:
    # Another build of the same release may have other structures.
    - ${{ pin_compatible("ucx", exact=True) }}

tests:
  - script:
      - ucx_info -d | grep -q 'Transport. xrcinline'

about:
  summary: A UCX transport for the processes of a node
  license: BSD-3-Clause
  license_file: LICENSE
