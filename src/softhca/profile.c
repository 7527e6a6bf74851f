/* SPDX-License-Identifier: BSD-3-Clause */

#include "profile.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define RC   (SH_HAS_SRQ | SH_HAS_ATOMICS)
#define XRC  (RC | SH_HAS_XRC | SH_HAS_OPEN_QP)
#define MLX5 (XRC | SH_ROUNDS_INLINE)
#define ANY  UINT32_MAX
#define MANY 16384

/* clang-format off */
static const sh_profile_t sh_profiles[] = {
    /* name, flags, max_inline, excess, inline_budget, max_qp, num_ports */
    {"xrc",               MLX5, 828, SH_EXCESS_REFUSED, ANY,   MANY, 1,
     "XRC; grants 44 inline bytes or more unasked, like mlx5"},
    {"mlx5",              SH_USES_LIBMLX5,
                                0,   SH_EXCESS_REFUSED, ANY,   MANY, 1,
     "the system's libibverbs and libmlx5, on an emulated ConnectX-5"},
    {"xrc-no-inline",     XRC,  0,   SH_EXCESS_ZEROED,  ANY,   MANY, 1,
     "XRC; accepts any inline request, and grants 0"},
    {"rc",                RC,   512, SH_EXCESS_REFUSED, ANY,   MANY, 1,
     "no XRC; grants exactly the inline bytes asked for, up to 512"},
    {"rc-no-inline",      RC,   0,   SH_EXCESS_ZEROED,  ANY,   MANY, 1,
     "no XRC; accepts any inline request, and grants 0, like hfi1"},
    {"rc-no-srq",         0,    96,  SH_EXCESS_REFUSED, ANY,   MANY, 1,
     "no XRC, no SRQ and no atomics; up to 96 inline bytes"},
    {"rc-broken-srq",     RC | SH_SRQ_FAILS,
                                512, SH_EXCESS_REFUSED, ANY,   MANY, 1,
     "advertises SRQs, and fails to create them"},
    {"rc-ignore-inline",  RC | SH_IGNORES_INLINE,
                                0,   SH_EXCESS_ZEROED,  ANY,   MANY, 1,
     "grants 0, and reads a send marked inline through its key"},
    {"rc-inflate-inline", RC | SH_INFLATES_INLINE | SH_REFUSES_MUTELY,
                                96,  SH_EXCESS_REFUSED, ANY,   MANY, 1,
     "ibv_query_qp reports 96 inline bytes whatever was granted, like bnxt_re"},
    {"xrc-refuse-inline", XRC,  200, SH_EXCESS_REFUSED, 16384, MANY, 1,
     "refuses over 200 inline bytes, or 16 KiB for the whole send queue"},
    {"xrc-clamp-inline",  XRC | SH_INLINE_FITS_MTU,
                                48,  SH_EXCESS_CLAMPED, ANY,   MANY, 1,
     "cuts an inline request down to 48 bytes, like hns"},
    {"xrc-zero-inline",   XRC,  48,  SH_EXCESS_ZEROED,  ANY,   MANY, 1,
     "grants 0 when asked for over 48 inline bytes"},
    {"xrc-no-open-qp",    XRC & ~SH_HAS_OPEN_QP,
                                256, SH_EXCESS_REFUSED, ANY,   MANY, 1,
     "XRC without ibv_open_qp, like qedr"},
    {"xrc-one-qp-slot",   XRC | SH_ONE_QP_SLOT,
                                48,  SH_EXCESS_CLAMPED, ANY,   MANY, 1,
     "polling fails for a QP once any handle to it is destroyed, like hns"},
    {"xrc-late",          MLX5 | SH_IS_LATE,
                                828, SH_EXCESS_REFUSED, ANY,   MANY, 1,
     "xrc, where a write lands after its completion, and after the next write"},
    {"xrc-few-qps",       MLX5, 828, SH_EXCESS_REFUSED, ANY,   8,    1,
     "xrc, with 8 QPs for each node"},
    {"xrc-two-ports",     MLX5, 828, SH_EXCESS_REFUSED, ANY,   MANY, 2,
     "xrc, with a second port"},
    {"xrc-400g",          MLX5 | SH_CLAIMS_400_GBPS,
                                828, SH_EXCESS_REFUSED, ANY,   MANY, 1,
     "xrc, with a port that claims 400 Gb/s"},
    {.name = NULL}
};
/* clang-format on */

const sh_profile_t *sh_profile_find(const char *name)
{
    const sh_profile_t *profile;

    for (profile = sh_profiles; profile->name != NULL; ++profile) {
        if (strcmp(profile->name, name) == 0) {
            return profile;
        }
    }
    return NULL;
}

void sh_profile_list(FILE *stream)
{
    const sh_profile_t *profile;

    for (profile = sh_profiles; profile->name != NULL; ++profile) {
        fprintf(stream, "%-18s %s\n", profile->name, profile->summary);
    }
}

int sh_parse_number(const char *text, unsigned long max, unsigned long *value)
{
    char *end;

    errno  = 0;
    *value = strtoul(text, &end, 10);
    return isdigit((unsigned char)text[0]) && (*end == '\0') && (errno == 0) &&
           (*value <= max);
}
