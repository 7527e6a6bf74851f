/* SPDX-License-Identifier: BSD-3-Clause */

/* One all-to-all of each kind of message, with every byte checked. */

#include "check.h"

#include <stdlib.h>

/* Inline, bounced, and by rendezvous */
static const int blocks[] = { 8, 3000, 20000 };

int main(int argc, char **argv)
{
    char  *out, *in;
    size_t i;

    start(&argc, &argv);
    out = new_buffer();
    in  = new_buffer();

    for (i = 0; i < sizeof(blocks) / sizeof(*blocks); ++i) {
        all_to_all(out, in, blocks[i]);
    }

    free(in);
    free(out);
    return finish("alltoall");
}
