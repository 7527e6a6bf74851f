/* SPDX-License-Identifier: BSD-3-Clause */

/* Printing JSON. */

#ifndef XI_JSON_H_
#define XI_JSON_H_

/* Print "before" as it is, and then the text as a string, or null. */
void xi_json_string(const char *before, const char *text);

#endif
