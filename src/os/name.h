/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The names of our Unix sockets.
 *
 * They are abstract, so they leave no file, but only one network namespace sees
 * them. Processes in several can use a folder instead. The file of a process
 * that was killed is removed by whoever finds it dead, or next enters the
 * folder.
 */

#ifndef XI_NAME_H_
#define XI_NAME_H_

#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* What a socket address has room for, beside the name */
#define XI_NAME_MAX_FOLDER 80

/*
 * Choose where this process's names are: in a folder, or with "" in its network
 * namespace. Each call that succeeds needs xi_name_leave_folder(). Returns 0,
 * -EBUSY while another choice is in force, or another negative errno.
 */
int xi_name_enter_folder(const char *path);

void xi_name_leave_folder(void);

/* Equal in processes that have the same folder, by whatever path; 0 for none */
uint64_t xi_name_folder_id(void);

/* Fill in the socket address of an id, and return its length. */
socklen_t xi_name_address(uint64_t id, struct sockaddr_un *address);

/* Returns 0 or a negative errno. */
int xi_name_bind(int sock, uint64_t id);

/* For a name whose socket is closed, or is about to be */
void xi_name_remove(uint64_t id);

/* True only if no socket has this name. Any datagram socket can try it. */
int xi_name_is_free(int sock, uint64_t id);

#endif
