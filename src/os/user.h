/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Whose process this is, in terms that another user namespace can compare.
 * It tells in advance whom attaching will refuse. It admits nobody.
 */

#ifndef XI_USER_H_
#define XI_USER_H_

#include <stdint.h>

#define XI_USER_NONE UINT32_MAX

typedef struct {
    uint32_t uid;       /* or none, if its namespace does not say who that is */
    uint32_t outer_uid; /* in the parent namespace, or none */
} xi_user_t;

/* Follows setuid(). Any thread may call. */
xi_user_t xi_user_get(void);

/* The one number that says most about it */
uint32_t xi_user_id(xi_user_t user);

/* Also true if either is unknown */
int xi_user_may_be_same(xi_user_t a, xi_user_t b);

#endif
