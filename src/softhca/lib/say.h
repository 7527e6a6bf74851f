/* SPDX-License-Identifier: BSD-3-Clause */

/* The soft HCA's messages, for files that cannot have verbs.h too. */

#ifndef SH_SAY_H_
#define SH_SAY_H_

/* One line on stderr, in one write. Keeps errno. */
__attribute__((format(printf, 1, 2))) void sh_say(const char *format, ...);

#endif
