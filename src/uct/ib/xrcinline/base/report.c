/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "report.h"

#include <ucs/sys/string.h>

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

void uct_xrcinline_report(const char *device, const char *mode,
                          size_t                          max_inline,
                          const uct_xrcinline_counters_t *counters)
{
    char line[512];

    ucs_snprintf_safe(line, sizeof(line),
                      "xrcinline: device=%s mode=%s max_inline=%zu"
                      " inline=%" PRIu64 " bounce=%" PRIu64 " zcopy=%" PRIu64
                      " endpoints=%u send_qps=%u srqs=%u mapped=%" PRIu64 "\n",
                      device, mode, max_inline, counters->inline_ops,
                      counters->bounce_ops, counters->zcopy_ops,
                      counters->endpoints.peak, counters->send_qps.peak,
                      counters->srqs.peak, counters->mapped_bytes);

    /* One write, so that the lines of different ranks do not mix */
    while ((write(STDERR_FILENO, line, strlen(line)) < 0) && (errno == EINTR)) {
    }
}
