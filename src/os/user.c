/* SPDX-License-Identifier: BSD-3-Clause */

#include "user.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static xi_user_t xi_user_read(uid_t uid)
{
    FILE         *map  = fopen("/proc/self/uid_map", "re");
    xi_user_t     user = { XI_USER_NONE, XI_USER_NONE };
    unsigned long inner, outer, count;
    char          line[64], *next;

    if (map == NULL) {
        return user;
    }

    while (fgets(line, sizeof(line), map) != NULL) {
        inner = strtoul(line, &next, 10);
        outer = strtoul(next, &next, 10);
        count = strtoul(next, NULL, 10);
        if ((uid >= inner) && (uid - inner < count)) {
            /* Only the first namespace has every user. */
            user = (xi_user_t){ uid, (count == UINT32_MAX) ?
                                             XI_USER_NONE :
                                             (uid - inner + outer) };
        }
    }
    fclose(map);
    return user;
}

xi_user_t xi_user_get(void)
{
    static _Atomic uint64_t known = UINT64_MAX;
    uint64_t                both  = known;
    xi_user_t               user  = { (uint32_t)both, both >> 32 };
    uid_t                   uid   = getuid();

    if (user.uid != uid) {
        user  = xi_user_read(uid);
        known = ((uint64_t)user.outer_uid << 32) | user.uid;
    }
    return user;
}

uint32_t xi_user_id(xi_user_t user)
{
    return (user.outer_uid != XI_USER_NONE) ? user.outer_uid : user.uid;
}

/* One's namespace may be the other's parent. */
int xi_user_may_be_same(xi_user_t a, xi_user_t b)
{
    return (a.uid == XI_USER_NONE) || (b.uid == XI_USER_NONE) ||
           (xi_user_id(a) == xi_user_id(b)) || (a.outer_uid == b.uid) ||
           (b.outer_uid == a.uid);
}
