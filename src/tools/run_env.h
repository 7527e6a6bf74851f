/* SPDX-License-Identifier: BSD-3-Clause */

/* The environment that xrcinline-run gives its command. */

#ifndef XI_RUN_ENV_H_
#define XI_RUN_ENV_H_

/* Exit statuses, as in env(1) */
#define XI_RUN_FAILED     125
#define XI_RUN_CANNOT_RUN 126
#define XI_RUN_NOT_FOUND  127

__attribute__((noreturn, format(printf, 2, 3))) void
xi_run_die(int status, const char *format, ...);

/* Exit with this status, unless standard output cannot be written. */
__attribute__((noreturn)) void xi_run_finish_output(int status);

/* Returns text to free. */
char *xi_run_join(const char *left, char separator, const char *right);

/* Add an installed library to LD_PRELOAD. The path is relative to libdir. */
void xi_run_preload(const char *library);

/* Put an item first in a list, unless the list has it. */
void xi_run_prepend(const char *name, const char *item, char separator);

/* Set a variable, whatever it was. */
void xi_run_set(const char *name, const char *value);

/* Set a variable, unless the user did. */
void xi_run_default(const char *name, const char *value);

/* Have a variable printed, if it is set by then. */
void xi_run_show(const char *name);

/* Print the variables that the calls above were given, for a shell's eval. */
void xi_run_print_env(void);

#endif
