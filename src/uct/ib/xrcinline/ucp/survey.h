/* SPDX-License-Identifier: BSD-3-Clause */

/* What this node offers, found through UCT before UCP makes its choice. */

#ifndef UCT_XRCINLINE_UCP_SURVEY_H_
#define UCT_XRCINLINE_UCP_SURVEY_H_

#include <ucs/datastruct/string_buffer.h>
#include <uct/ib/xrcinline/base/settings.h>

/* The memory domains of the component of this name; 0 if it is not loaded */
unsigned uct_xrcinline_survey_count(const char *component);

/* Append the names of its network devices, each with a comma after it. */
void uct_xrcinline_survey_networks(const char          *component,
                                   ucs_string_buffer_t *names);

/*
 * Open the memory device and close it, to see that it can serve, and read what
 * the settings say of the verbs devices: UCS_AUTO is nothing. A failure is
 * logged, and is UCS_ERR_INVALID_PARAM if a setting is the cause.
 * UCS_ERR_CANCELED means that the user has turned it off. */
ucs_status_t uct_xrcinline_survey_memory(ucs_ternary_auto_value_t *verbs_p);

#endif
