/* SPDX-License-Identifier: BSD-3-Clause */

/* Finding the command, and becoming it. */

#ifndef XI_RUN_EXEC_H_
#define XI_RUN_EXEC_H_

__attribute__((noreturn)) void xi_run_exec(char **argv);

#endif
