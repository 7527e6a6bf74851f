/* SPDX-License-Identifier: BSD-3-Clause */

// Sockets, segments, and the exchange that passes a segment to a sender.

#include "common/process.h"
#include "common/queue.h"

#include <sys/mman.h>
#include <sys/resource.h>

extern "C" {
#include <os/attach.h>
#include <os/fdpass.h>
}

namespace {

class Attach : public testing::Test {
protected:
    ~Attach() override
    {
        xi_attach_cleanup(&attach);
    }

    // No process has the PID 0, so the default leaves only the socket.
    xi_segment_addr_t address(pid_t pid = 0) const
    {
        return { server.socket.addr, server.socket.addr.id, pid,
                 server.rxq.fd };
    }

    int start(const xi_segment_addr_t &addr)
    {
        xi_attach_cleanup(&attach);
        xi_attach_init(&attach, &addr);
        return step();
    }

    int step()
    {
        return xi_attach_step(&attach, XI_ATTACH_URGENT);
    }

    void serve()
    {
        xi_attach_serve(
                &server.socket,
                [](void *arg, int fd, uint64_t id) -> int {
                    auto *owner = static_cast<QueueReceiver *>(arg);
                    return (fd == owner->rxq.fd) &&
                           (id == owner->socket.addr.id);
                },
                &server);
    }

    int ask(const xi_segment_addr_t &addr)
    {
        EXPECT_EQ(start(addr), -EAGAIN);
        EXPECT_EQ(step(), -EAGAIN);
        serve();
        return step();
    }

    // The error in the reply to this request
    int ask_with(const void *request, size_t size)
    {
        xi_attach_msg_t  reply = {};
        xi_fdpass_info_t info;
        int              pair[2];

        EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
        EXPECT_EQ(xi_socket_send(server.socket.addr.id, request, size, pair[1]),
                  0);
        serve();
        EXPECT_EQ(xi_fdpass_recv(pair[0], &reply, sizeof(reply), &info), 0);
        EXPECT_EQ(info.fd, -1);
        close(pair[0]);
        close(pair[1]);
        return reply.error;
    }

    QueueReceiver server;
    xi_attach_t   attach = { {}, {}, 0, 0, -1, 0, 0, 0, 0 };
};

TEST_F(Attach, MapsTheSegmentAtOnceThroughProcOrElseByAsking)
{
    auto fds = list_folder("/proc/self/fd");

    EXPECT_EQ(start(address(getpid())), 0);
    EXPECT_TRUE(attach.is_in_proc);
    EXPECT_EQ(attach.segment.size, server.rxq.segment.size);

    EXPECT_EQ(ask(address()), 0);
    EXPECT_FALSE(attach.is_in_proc);
    EXPECT_EQ(attach.owner_pid, getpid());
    EXPECT_EQ(attach.segment.size, server.rxq.segment.size);
    EXPECT_EQ(list_folder("/proc/self/fd"), fds);
    EXPECT_NE(ftruncate(server.rxq.fd, 0), 0);
}

TEST_F(Attach, TakesNoOtherFileThatHasTheDescriptorsNumber)
{
    QueueReceiver     other;
    xi_segment_addr_t addr = address(getpid());

    for (int fd : { other.rxq.fd, other.socket.listen_fd, STDERR_FILENO, -1 }) {
        addr.fd = fd;
        EXPECT_EQ(ask(addr), -ENOENT) << fd;
    }
}

TEST_F(Attach, RefusesWrongKey)
{
    xi_segment_addr_t addr = address();

    ++addr.socket.key;
    EXPECT_EQ(ask(addr), -EACCES);
    EXPECT_FALSE(xi_attach_may_recover(&attach));
}

TEST_F(Attach, RefusesOtherVersionsAndLengthsWithoutLeaking)
{
    auto            fds        = list_folder("/proc/self/fd");
    xi_attach_msg_t request[2] = {
        { XI_ATTACH_VERSION, 0, server.socket.addr.key, server.socket.addr.id,
          server.rxq.fd, 0 }
    };

    EXPECT_EQ(ask_with(request, 0), EPROTO);
    EXPECT_EQ(ask_with(request, sizeof(request[0]) - 1), EPROTO);
    EXPECT_EQ(ask_with(request, sizeof(request)), EPROTO);
    ++request[0].version;
    EXPECT_EQ(ask_with(request, sizeof(request[0])), EPROTO);
    EXPECT_EQ(list_folder("/proc/self/fd"), fds);
}

TEST_F(Attach, NoticesSocketThatCloses)
{
    xi_socket_t closing;

    ASSERT_EQ(xi_socket_open(&closing), 0);
    EXPECT_EQ(start({ closing.addr, 0, 0, 0 }), -EAGAIN);
    EXPECT_FALSE(xi_socket_is_gone(&server.socket, closing.addr.id));
    xi_socket_close(&closing);

    EXPECT_TRUE(xi_socket_is_gone(&server.socket, closing.addr.id));
    EXPECT_EQ(step(), -ECONNRESET);
    EXPECT_TRUE(xi_attach_may_recover(&attach));
    EXPECT_EQ(step(), -ECONNREFUSED);
    EXPECT_FALSE(xi_attach_may_recover(&attach));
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
        parent.put(xi_segment_create(&segment, "big", 1, 8192, nullptr, &fd));
    });

    EXPECT_EQ(child.get<int>(), -EFBIG);
}

} // namespace
