/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The form of the report line, for the transport and for xrcinline-info.
 *
 * Keys are only ever added, before the ending. That holds the CRC-32 of all
 * before it, from the start's first byte, so a cut or spliced line is known.
 */

#ifndef UCT_XRCINLINE_REPORT_LINE_H_
#define UCT_XRCINLINE_REPORT_LINE_H_

#define UCT_XRCINLINE_REPORT_START      "xrcinline: device="
#define UCT_XRCINLINE_REPORT_ENDING     " end="
#define UCT_XRCINLINE_REPORT_CRC_DIGITS 8

/* Below PIPE_BUF, so that one write of it is not split */
#define UCT_XRCINLINE_REPORT_MAX 2048

/* In place of a rank that the launcher has not told */
#define UCT_XRCINLINE_REPORT_NO_RANK "-"

#endif
