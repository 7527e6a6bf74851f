/* SPDX-License-Identifier: BSD-3-Clause */

// The real libibverbs and libmlx5, on the soft HCA's kernel and adapter.

#include "softhca.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <rdma/ib_user_verbs.h>
#include <sys/mman.h>
#include <unistd.h>

namespace {

#define MLX5_TEST(name) PROFILE_TEST(Mlx5, name, "mlx5")

std::string file_of(void *function)
{
    Dl_info info = {};

    return (dladdr(function, &info) != 0) ? info.dli_fname : "";
}

// Takes standard error, which the fabric gets as a device is opened.
class StandardError {
public:
    StandardError()
    {
        dup2(file, STDERR_FILENO);
    }

    // What has come since the last call
    std::string take()
    {
        char    text[1024];
        ssize_t length = pread(file, text, sizeof(text), taken);

        taken += length;
        return { text, size_t(length) };
    }

private:
    int   file  = memfd_create("stderr", 0);
    off_t taken = 0;
};

MLX5_TEST(TheDataPathIsLibmlx5s)
{
    Device      device;
    const auto &ops = device.context->ops;

    EXPECT_TRUE(mlx5dv_is_supported(device.context->device));
    for (void *function : { reinterpret_cast<void *>(ops.post_send),
                            reinterpret_cast<void *>(ops.post_srq_recv),
                            reinterpret_cast<void *>(ops.poll_cq),
                            reinterpret_cast<void *>(ops.req_notify_cq) }) {
        EXPECT_EQ(file_of(function),
                  file_of(dlsym(RTLD_DEFAULT, "mlx5dv_init_obj")));
        EXPECT_NE(file_of(function).find("/libmlx5"), std::string::npos);
    }
    EXPECT_NE(file_of(dlsym(RTLD_DEFAULT, "ibv_create_qp")).find("/libibverbs"),
              std::string::npos);
}

// Sends of every length wrap round the send queue at every place, and the
// counts of both queues pass their 16 bits.
MLX5_TEST(InlineSendsSurviveTheWrapOfEveryQueue)
{
    Device              device;
    ibv_cq             *cq     = device.cq(64);
    ibv_srq            *srq    = device.srq(20);
    Buffer              buffer = device.buffer(size_t(17) * 512);
    ibv_qp_init_attr_ex attr   = device.rc_attr(cq);

    attr.srq                 = srq;
    attr.cap.max_send_wr     = 16;
    attr.cap.max_inline_data = 500;
    ibv_qp *qp               = device.qp(attr);
    bring_up(qp, device.path_to(device.address(qp)));

    auto text = [](size_t n) {
        return std::string(n % 499, char('a' + (n % 26)));
    };
    for (size_t first = 0; first < 66000; first += 16) {
        for (size_t n = first; n < first + 16; ++n) {
            ASSERT_EQ(post_receive(srq, { buffer.sge(n % 16 * 512, 512) }, n),
                      0);
            ASSERT_EQ(
                    Work(IBV_WR_SEND, { buffer.put(text(n), size_t(16) * 512) })
                            .with(IBV_SEND_INLINE)
                            .post(qp),
                    0);
        }
        for (size_t i = 0, n = first; i < 32; ++i) {
            ibv_wc wc = next_completion(cq);

            ASSERT_EQ(wc.status, IBV_WC_SUCCESS);
            if (wc.opcode == IBV_WC_RECV) {
                ASSERT_EQ(wc.wr_id, n);
                ASSERT_EQ(buffer.get(wc.byte_len, n % 16 * 512), text(n));
                ++n;
            }
        }
    }
}

MLX5_TEST(AnXrcRequestLandsInTheSrqThatItNames)
{
    Device    device;
    ibv_xrcd *xrcd   = device.xrcd();
    ibv_cq   *sends  = device.cq();
    ibv_qp   *sender = device.xrc_send_qp(sends),
           *target   = device.xrc_recv_qp(xrcd);
    Buffer   buffer  = device.buffer(64);
    uint32_t number  = 0;

    bring_up(sender, device.path_to(device.address(target)));
    bring_up(target, device.path_to(device.address(sender)));
    for (uint64_t id : { 1, 2 }) {
        ibv_cq  *cq  = device.cq();
        ibv_srq *srq = device.srq(4, xrcd, cq);

        ASSERT_EQ(ibv_get_srq_num(srq, &number), 0);
        ASSERT_EQ(post_receive(srq, { buffer.sge(32, 16) }, id), 0);
        ASSERT_EQ(Work(IBV_WR_SEND, { buffer.put("xrc") })
                          .via(number)
                          .post(sender),
                  0);

        ibv_wc wc = next_completion(cq);
        EXPECT_EQ(wc.wr_id, id);
        EXPECT_EQ(wc.qp_num, target->qp_num);
        EXPECT_EQ(buffer.get(wc.byte_len, 32), "xrc");
        EXPECT_EQ(next_completion(sends).status, IBV_WC_SUCCESS);
    }

    ASSERT_EQ(Work(IBV_WR_SEND, {}).via(number + 100).post(sender), 0);
    EXPECT_EQ(next_completion(sends).status, IBV_WC_REM_INV_REQ_ERR);
    EXPECT_TRUE(next_event_is(device, IBV_EVENT_QP_ACCESS_ERR, target));
}

MLX5_TEST(TheResponderRefusesAMisalignedAtomic)
{
    RcPair pair;

    pair.connect();
    EXPECT_EQ(pair.outcome(Work(IBV_WR_ATOMIC_FETCH_AND_ADD,
                                { pair.a.buffer.sge(0, 8) })
                                   .to(pair.b.buffer, 4)),
              IBV_WC_REM_INV_REQ_ERR);
}

MLX5_TEST(ACqThatOverrunsRaisesItsEvent)
{
    Device  device;
    ibv_cq *cq = device.cq(1);
    ibv_qp *qp = device.qp(device.rc_attr(cq));

    bring_up(qp, device.path_to(device.address(qp)));
    for (int i = 0; i <= cq->cqe + 1; ++i) {
        ASSERT_EQ(Work(IBV_WR_RDMA_WRITE, {}).post(qp), 0);
    }
    EXPECT_TRUE(next_event_is(device, IBV_EVENT_CQ_ERR, cq));
}

MLX5_TEST(ACompletionThatWaitsRaisesItsEventAsTheCqIsArmed)
{
    RcPair pair;

    pair.connect();
    ASSERT_EQ(post_receive(pair.b.qp, {}), 0);
    ASSERT_EQ(pair.outcome(Work(IBV_WR_SEND, {})), IBV_WC_SUCCESS);
    ASSERT_EQ(ibv_req_notify_cq(pair.b.cq, 1), 0);
    EXPECT_FALSE(becomes_readable(pair.channel->fd, 0.05));
    ASSERT_EQ(ibv_req_notify_cq(pair.b.cq, 0), 0);
    EXPECT_TRUE(becomes_readable(pair.channel->fd));
}

MLX5_TEST(WhatIsNotEmulatedFailsWithOneLine)
{
    StandardError log;
    RcPair        pair;

    EXPECT_EQ(log.take(), "");
    EXPECT_EQ(failure(ibv_alloc_mw(pair.device.pd, IBV_MW_TYPE_1)), EOPNOTSUPP);
    EXPECT_EQ(log.take(), "softhca: the command 14 of <rdma/ib_user_verbs.h> "
                          "is not emulated\n");

    ibv_qp_init_attr_ex attr = pair.device.rc_attr(pair.a.cq);
    attr.qp_type             = IBV_QPT_UC;
    EXPECT_EQ(failure(ibv_create_qp_ex(pair.device.context, &attr)),
              EOPNOTSUPP);
    EXPECT_EQ(log.take(), "softhca: a QP of type 3 is not emulated\n");

    pair.connect();
    ASSERT_EQ(post_receive(pair.b.qp, {}), 0);
    EXPECT_EQ(pair.outcome(Work(IBV_WR_SEND_WITH_INV, {})),
              IBV_WC_LOC_QP_OP_ERR);
    EXPECT_EQ(log.take().find("softhca: QP " +
                              std::to_string(pair.a.qp->qp_num) +
                              " has a work request with mlx5's opcode 0x01 "),
              0U);
}

// So it is with a dying process, whose memory goes between two of the reads.
MLX5_TEST(AQueueThatCannotBeReadIsNotTakenForMalformed)
{
    StandardError log;
    RcPair        pair;
    mlx5dv_qp     queues = {};
    mlx5dv_obj    object = {};
    const size_t  size   = getpagesize();
    const int     file   = memfd_create("queue", 0);

    pair.connect();
    object.qp = { pair.a.qp, &queues };
    ASSERT_EQ(mlx5dv_init_obj(&object, MLX5DV_OBJ_QP), 0);
    ASSERT_EQ(Work(IBV_WR_SEND, {}).post(pair.a.qp), 0);

    // The send waits for a receive, while its page is beyond the file's end.
    char *page = static_cast<char *>(queues.sq.buf) -
                 (uintptr_t(queues.sq.buf) % size);
    const std::string entries(page, size);

    ASSERT_EQ(mmap(page, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
                   file, 0),
              page);
    ASSERT_EQ(post_receive(pair.b.qp, {}), 0);
    usleep(100000);
    ASSERT_EQ(write(file, entries.data(), size), ssize_t(size));
    close(file);

    ASSERT_EQ(post_receive(pair.b.qp, {}), 0);
    ASSERT_EQ(Work(IBV_WR_SEND, {}).post(pair.a.qp), 0);
    EXPECT_EQ(next_completion(pair.a.cq).status, IBV_WC_SUCCESS);
    EXPECT_EQ(next_completion(pair.a.cq).status, IBV_WC_SUCCESS);
    EXPECT_EQ(log.take(), "");
}

MLX5_TEST(MalformedCommandsGetTheKernelsErrors)
{
    Device device;
    struct {
        ib_uverbs_cmd_hdr    header;
        ib_uverbs_dealloc_pd body;
    } command  = { { IB_USER_VERBS_CMD_DEALLOC_PD, 3, 0 }, { 12345 } };
    auto error = [&](int fd, size_t size) {
        return (write(fd, &command, size) < 0) ? errno : 0;
    };
    const int fd = device.context->cmd_fd;

    EXPECT_EQ(error(fd, sizeof(command)), EINVAL);
    command.body.pd_handle = device.pd->handle;
    EXPECT_EQ(error(fd, 4), EINVAL);
    EXPECT_EQ(error(fd, 8), EINVAL);
    EXPECT_NE(error(dup(fd), sizeof(command)), 0);
    EXPECT_TRUE(Child([&](Channel &) {
                    EXPECT_EQ(error(fd, sizeof(command)), EACCES);
                }).succeeded());

    command.header.in_words = 2;
    EXPECT_EQ(error(fd, 8), ENOSPC);
}

} // namespace
