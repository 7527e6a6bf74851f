/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "report.h"

#include "report_line.h"

#include <launch/job.h>
#include <ucs/algorithm/crc.h>
#include <ucs/sys/string.h>
#include <ucs/sys/sys.h>

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

static const char *uct_xrcinline_report_rank(void)
{
    const char *rank = xi_job_rank();

    return (rank != NULL) ? rank : UCT_XRCINLINE_REPORT_NO_RANK;
}

/* A host's name may hold any byte, and a value ends at a space. */
static void uct_xrcinline_report_host(char *host, size_t size)
{
    gethostname(host, size - 1);
    for (; *host != '\0'; ++host) {
        if ((*host <= ' ') || (*host > '~')) {
            *host = '?';
        }
    }
}

void uct_xrcinline_report(const char *device, const char *mode,
                          size_t                          max_inline,
                          const uct_xrcinline_counters_t *counters)
{
    char   line[UCT_XRCINLINE_REPORT_MAX], host[HOST_NAME_MAX + 2] = "";
    size_t length;

    uct_xrcinline_report_host(host, sizeof(host));
    ucs_snprintf_safe(
            line, sizeof(line),
            UCT_XRCINLINE_REPORT_START
            "%s mode=%s max_inline=%zu"
            " inline=%" PRIu64 " bounce=%" PRIu64 " zcopy=%" PRIu64
            " endpoints=%u send_qps=%u srqs=%u mapped=%" PRIu64
            " host=%s rank=%s inline_bytes=%" PRIu64 " bounce_bytes=%" PRIu64
            " kernel_bytes=%" PRIu64 " served_bytes=%" PRIu64
            " adapter_bytes=%" PRIu64 " refused=%" PRIu64 " fallbacks=%" PRIu64
            " shm_bytes=%" PRIu64,
            device, mode, max_inline, counters->inlined.ops,
            counters->bounced.ops, counters->zcopy_ops,
            counters->endpoints.peak, counters->send_qps.peak,
            counters->srqs.peak, counters->mapped_bytes, host,
            uct_xrcinline_report_rank(), counters->inlined.bytes,
            counters->bounced.bytes, counters->kernel_bytes,
            counters->served_bytes, counters->adapter_bytes, counters->refused,
            counters->fallbacks, counters->shm_bytes);

    length = strlen(line);
    ucs_snprintf_safe(line + length, sizeof(line) - length,
                      UCT_XRCINLINE_REPORT_ENDING "%0*" PRIx32 "\n",
                      UCT_XRCINLINE_REPORT_CRC_DIGITS,
                      ucs_crc32(0, line, length));

    /* One write, so that the lines of different ranks do not mix */
    while ((write(STDERR_FILENO, line, strlen(line)) < 0) && (errno == EINTR)) {
    }
}
