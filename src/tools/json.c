/* SPDX-License-Identifier: BSD-3-Clause */

#include "json.h"

#include <stdio.h>

/* A byte that is not ASCII need not be UTF-8, and so is escaped too. */
void xi_json_string(const char *before, const char *text)
{
    const unsigned char *next = (const unsigned char *)text;

    printf("%s%s", before, (text != NULL) ? "\"" : "null");
    for (; (text != NULL) && (*next != '\0'); ++next) {
        if ((*next < ' ') || (*next > '~') || (*next == '"') ||
            (*next == '\\')) {
            printf("\\u%04x", *next);
        } else {
            putchar(*next);
        }
    }
    fputs((text != NULL) ? "\"" : "", stdout);
}
