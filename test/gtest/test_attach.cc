/* SPDX-License-Identifier: BSD-3-Clause */

// Sockets, segments, and the exchange that passes a segment to a sender.

#include "common/process.h"
#include "common/queue.h"

#include <sys/mman.h>
#include <sys/resource.h>

extern "C" {
#include <os/attach.h>
#include <os/fdpass.h>
#include <os/name.h>
}

namespace {

class Attach : public testing::Test {
protected:
    int attach(const xi_socket_addr_t &addr)
    {
        int reply_fd = xi_attach_request(&addr, 0);

        EXPECT_EQ(xi_attach_collect(reply_fd, &about), -EAGAIN);
        return serve(reply_fd);
    }

    int serve(int reply_fd)
    {
        xi_attach_serve(
                &server.socket,
                [](void *fd, uint64_t) { return *static_cast<int *>(fd); },
                &server.rxq.fd);

        int result = xi_attach_collect(reply_fd, &about);
        close(reply_fd);
        return result;
    }

    int attach_with(const void *request, size_t size)
    {
        sockaddr_un name;
        socklen_t   length = xi_name_address(server.socket.addr.id, &name);
        int         on     = 1;
        int         pair[2];

        EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
        setsockopt(pair[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof(on));
        EXPECT_EQ(xi_fdpass_send(client.socket.probe_fd, &name, length, request,
                                 size, pair[1]),
                  0);
        close(pair[1]);
        return serve(pair[0]);
    }

    QueueReceiver    server, client;
    xi_attach_info_t about = {};
};

TEST_F(Attach, GivesSegmentThatCannotBeTruncated)
{
    int          fd = attach(server.socket.addr);
    xi_segment_t segment;

    ASSERT_EQ(xi_segment_map(&segment, fd), 0);
    EXPECT_EQ(segment.size, server.rxq.segment.size);
    EXPECT_NE(ftruncate(fd, 0), 0);
    xi_segment_unmap(&segment);
    close(fd);
}

TEST_F(Attach, RefusesWrongKey)
{
    EXPECT_EQ(attach({ server.socket.addr.id, server.socket.addr.key + 1 }),
              -EACCES);
}

TEST_F(Attach, RefusesOtherVersionsAndLengthsWithoutLeaking)
{
    auto            fds        = list_folder("/proc/self/fd");
    xi_attach_msg_t request[2] = { { XI_LAYOUT_VERSION, 0,
                                     server.socket.addr.key, 0, 0, 0, 0 } };

    EXPECT_EQ(attach_with(request, 0), -EPROTO);
    EXPECT_EQ(attach_with(request, sizeof(request[0]) - 1), -EPROTO);
    EXPECT_EQ(attach_with(request, sizeof(request)), -EPROTO);
    ++request[0].version;
    EXPECT_EQ(attach_with(request, sizeof(request[0])), -EPROTO);
    EXPECT_EQ(list_folder("/proc/self/fd"), fds);
}

TEST_F(Attach, NoticesSocketThatCloses)
{
    xi_socket_t socket;

    ASSERT_EQ(xi_socket_open(&socket), 0);
    int reply_fd = xi_attach_request(&socket.addr, 0);
    EXPECT_FALSE(xi_socket_is_gone(&client.socket, socket.addr.id));

    xi_socket_close(&socket);
    EXPECT_TRUE(xi_socket_is_gone(&client.socket, socket.addr.id));
    EXPECT_EQ(xi_attach_collect(reply_fd, &about), -ECONNRESET);
    EXPECT_EQ(xi_attach_request(&socket.addr, 0), -ECONNREFUSED);
    close(reply_fd);
}

TEST(Segment, RefusesUnsealedFile)
{
    int          fd = memfd_create("unsealed", 0);
    xi_segment_t segment;

    ASSERT_EQ(ftruncate(fd, 4096), 0);
    EXPECT_EQ(xi_segment_map(&segment, fd), -EBADFD);
    close(fd);
}

TEST(Segment, FileSizeLimitIsAnErrorAndNoSignal)
{
    Child child([](Channel &parent) {
        rlimit       limit = { 4096, 4096 };
        xi_segment_t segment;
        int          fd;

        setrlimit(RLIMIT_FSIZE, &limit);
        parent.put(xi_segment_create(&segment, "big", 8192, nullptr, &fd));
    });

    EXPECT_EQ(child.get<int>(), -EFBIG);
}

} // namespace
