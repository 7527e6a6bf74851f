/* SPDX-License-Identifier: BSD-3-Clause */

// The process of a soft HCA fabric that a test has started under its own name.

#ifndef TEST_VERBS_FABRIC_PID_H_
#define TEST_VERBS_FABRIC_PID_H_

#include <csignal>
#include <cstring>
#include <stdexcept>
#include <string>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

inline pid_t fabric_pid(const std::string &name)
{
    auto text = "xrcinline-fabric-" + std::to_string(geteuid()) + "-" + name;
    sockaddr_un address = { AF_UNIX, {} };
    int         fd = socket(AF_UNIX, SOCK_SEQPACKET, 0), on = 1;
    char        control[CMSG_SPACE(sizeof(ucred))];
    msghdr      reply = { nullptr, 0, nullptr, 0, control, sizeof(control), 0 };
    ucred       sender;

    // Its answer to a malformed request says who it is.
    text.copy(address.sun_path + 1, text.size());
    setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
    if ((connect(fd, reinterpret_cast<sockaddr *>(&address), 3 + text.size()) !=
         0) ||
        (send(fd, "?", 1, 0) != 1) || (recvmsg(fd, &reply, 0) < 0) ||
        (CMSG_FIRSTHDR(&reply) == nullptr)) {
        throw std::runtime_error("the fabric does not answer");
    }
    memcpy(&sender, CMSG_DATA(CMSG_FIRSTHDR(&reply)), sizeof(sender));
    close(fd);
    return sender.pid;
}

#endif
