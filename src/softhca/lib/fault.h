/* SPDX-License-Identifier: BSD-3-Clause */

/* Makes a control call fail on its Nth use in this process. */

#ifndef SH_FAULT_H_
#define SH_FAULT_H_

#define SH_ENV_FAIL "XRCINLINE_SOFTHCA_FAIL"

/* Takes "CALL:N,...", or NULL. If that is bad, says why and returns 0. */
int sh_fault_configure(const char *text);

/*
 * Every control call starts with this, and fails if it returns true. errno is
 * then set. It also fails them all if a setting is bad.
 */
int sh_fault(const char *call);

#endif
