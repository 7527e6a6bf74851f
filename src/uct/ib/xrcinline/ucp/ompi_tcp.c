/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "ompi_tcp.h"

#include "survey.h"

#include <ucs/sys/sock.h>
#include <uct/ib/xrcinline/base/ip.h>

#include <dlfcn.h>

#define UCT_XRCINLINE_OMPI_SOURCE_DEFAULT 0

/* Open MPI has read its files and its command line before it starts UCX. Both
 * functions are the same in its releases 4 and 5. Returns NULL unless set. */
static const char *uct_xrcinline_ompi_parameter(const char *name)
{
    int (*find)(const char *name, int *index_p) =
            dlsym(RTLD_DEFAULT, "mca_base_var_find_by_name");
    int (*get)(int index, const void *value_p, int *source_p,
               const char **file_p) =
            dlsym(RTLD_DEFAULT, "mca_base_var_get_value");
    const char *const *value = NULL;
    int                index, source;

    if ((find == NULL) || (get == NULL) || (find(name, &index) != 0) ||
        (get(index, &value, &source, NULL) != 0) ||
        (source == UCT_XRCINLINE_OMPI_SOURCE_DEFAULT) || (value == NULL) ||
        (*value == NULL) || (**value == '\0')) {
        return NULL;
    }
    return *value;
}

/* An item is an interface's name, or an IPv4 subnet. */
static int uct_xrcinline_ompi_tcp_matches(const char *item, const char *device)
{
    uct_xrcinline_sockaddr_t address;
    uct_xrcinline_subnet_t   subnet;
    struct in6_addr          ip;

    if (strchr(item, '/') == NULL) {
        return strcmp(item, device) == 0;
    }
    return uct_xrcinline_subnet_parse(item, &subnet) &&
           (ucs_netif_get_addr(device, AF_INET, &address.any, NULL) ==
            UCS_OK) &&
           uct_xrcinline_ip_from_sockaddr(&address.any, &ip) &&
           uct_xrcinline_subnet_contains(&subnet, &ip);
}

static int uct_xrcinline_ompi_tcp_lists(const char *list, const char *device)
{
    char *copy = strdup(list), *rest = copy, *item;
    int   found = 0;

    while (!found && ((item = strsep(&rest, ",")) != NULL)) {
        found = uct_xrcinline_ompi_tcp_matches(item, device);
    }
    free(copy);
    return found;
}

void uct_xrcinline_ompi_tcp_devices(ucs_string_buffer_t *result)
{
    const char *included = uct_xrcinline_ompi_parameter("btl_tcp_if_include");
    const char *excluded = uct_xrcinline_ompi_parameter("btl_tcp_if_exclude");
    ucs_string_buffer_t devices;
    char               *device;

    if ((included == NULL) && (excluded == NULL)) {
        return;
    }

    ucs_string_buffer_init(&devices);
    uct_xrcinline_survey_networks("tcp", &devices);
    ucs_string_buffer_rtrim(&devices, ",");
    ucs_string_buffer_for_each_token(device, &devices, ",") {
        if ((included != NULL) ?
                    uct_xrcinline_ompi_tcp_lists(included, device) :
                    !uct_xrcinline_ompi_tcp_lists(excluded, device)) {
            ucs_string_buffer_appendf(result, "%s,", device);
        }
    }
    ucs_string_buffer_rtrim(result, ",");
    ucs_string_buffer_cleanup(&devices);
}
