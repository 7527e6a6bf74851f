/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The defaults that we give to Open MPI's parameters.
 *
 * They are variables, so that a rank which loses our preloaded library still
 * has the same PML as the others. But a variable outranks every file. So each
 * has a record beside it, of what we gave, and whoever learns of a better claim
 * can withdraw it. The records travel with the job, and the first one made
 * stands for all its ranks.
 */

#ifndef XI_MCA_H_
#define XI_MCA_H_

typedef enum {
    XI_MCA_PML,
    XI_MCA_OB1_PRIORITY,
    XI_MCA_UCX_TLS,
    XI_MCA_UCX_DEVICES,
    XI_MCA_OSC,
    XI_MCA_COUNT
} xi_mca_id_t;

typedef struct {
    const char *variable;
    const char *synonym; /* or NULL */
    const char *record;
} xi_mca_param_t;

#define XI_MCA_PREFIX "OMPI_MCA_"

/* The record of a parameter that we leave alone */
#define XI_MCA_NOT_GIVEN "none"

/* A pml that undoes Debian's "^ucx", and lets ob1 take what UCX declines */
#define XI_MCA_ANY_PML "^none"

extern const xi_mca_param_t xi_mca_params[XI_MCA_COUNT];

/* Its value if that is still the one that we gave, or else NULL */
const char *xi_mca_default(xi_mca_id_t id);

/* Leave it to the user and the site from now on. */
void xi_mca_withdraw(xi_mca_id_t id);

void xi_mca_withdraw_all(void);

/* Whether a parameter file sets it */
int xi_mca_is_in_file(xi_mca_id_t id, const char *folder, const char *file);

/* Withdraw those that one of these files sets. The list may be NULL. */
void xi_mca_yield_to_files(const char *list);

#endif
