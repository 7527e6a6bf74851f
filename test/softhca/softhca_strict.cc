/* SPDX-License-Identifier: BSD-3-Clause */

// What the soft HCA refuses, including much that a device may let pass.

#include "softhca.h"

#include <infiniband/mlx5dv.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

namespace {

PROFILE_TEST(Strict, BufferIsReadAfterThePostReturns, "rc")
{
    RcPair pair;
    int    late = 0;

    pair.connect();
    for (int i = 0; i < 100; ++i) {
        ASSERT_EQ(Work(IBV_WR_RDMA_WRITE, { pair.a.buffer.put("early") })
                          .to(pair.b.buffer)
                          .post(pair.a.qp),
                  0);
        pair.a.buffer.put("later");
        ASSERT_EQ(next_completion(pair.a.cq).status, IBV_WC_SUCCESS);
        late += pair.b.buffer.get(5) == "later";
    }

    // Only a process that loses its core at just that point is read early.
    EXPECT_GT(late, 50);
}

PROFILE_TEST(Strict, EntriesAreFreedOnlyByPollingACompletion, "rc")
{
    RcPair pair;
    Work   write(IBV_WR_RDMA_WRITE, {});

    pair.connect();
    for (int i = 0; i < 63; ++i) {
        ASSERT_EQ(Work(write).unsignalled().post(pair.a.qp), 0);
    }
    ASSERT_EQ(write.post(pair.a.qp), 0);
    EXPECT_TRUE(stays_empty(pair.b.cq));
    EXPECT_EQ(write.post(pair.a.qp), ENOMEM);

    next_completion(pair.a.cq);
    for (int i = 0; i < 64; ++i) {
        ASSERT_EQ(Work(write).unsignalled().post(pair.a.qp), 0);
    }
    EXPECT_TRUE(stays_empty(pair.a.cq));
    EXPECT_EQ(write.post(pair.a.qp), ENOMEM);
}

PROFILE_TEST(Strict, OverrunCqBreaksItsQpAndFailsPolls, "rc")
{
    RcPair pair;
    ibv_wc wc[4];

    pair.a.cq = pair.device.cq(2);
    pair.a.qp = pair.device.qp(pair.device.rc_attr(pair.a.cq));
    pair.connect();
    for (int i = 0; i < 3; ++i) {
        ASSERT_EQ(Work(IBV_WR_RDMA_WRITE, {}).post(pair.a.qp), 0);
    }

    EXPECT_TRUE(next_event_is(pair.device, IBV_EVENT_CQ_ERR, pair.a.cq));
    EXPECT_TRUE(next_event_is(pair.device, IBV_EVENT_QP_FATAL, pair.a.qp));
    EXPECT_EQ(ibv_poll_cq(pair.a.cq, 4, wc), 2);
    EXPECT_LT(ibv_poll_cq(pair.a.cq, 4, wc), 0);
}

PROFILE_TEST(Strict, PostsAreCheckedAgainstTheStateAndTheCaps, "rc")
{
    RcPair  pair;
    ibv_sge sge = pair.a.buffer.sge(0, 8);

    EXPECT_EQ(post_receive(pair.a.qp, {}), EINVAL);
    EXPECT_EQ(Work(IBV_WR_SEND, {}).post(pair.a.qp), EINVAL);
    pair.connect();

    EXPECT_EQ(post_receive(pair.a.qp, std::vector(5, sge)), EINVAL);
    EXPECT_EQ(Work(IBV_WR_SEND, std::vector(5, sge)).post(pair.a.qp), EINVAL);
    EXPECT_EQ(Work(IBV_WR_RDMA_READ, { sge })
                      .with(IBV_SEND_INLINE)
                      .post(pair.a.qp),
              EINVAL);
    EXPECT_EQ(Work(IBV_WR_ATOMIC_FETCH_AND_ADD, { sge, sge }).post(pair.a.qp),
              EINVAL);
    EXPECT_EQ(Work(IBV_WR_SEND, { pair.a.buffer.sge(0, 33) })
                      .with(IBV_SEND_INLINE)
                      .post(pair.a.qp),
              ENOMEM);

    ASSERT_EQ(move_to(pair.a.qp, IBV_QPS_ERR), 0);
    ASSERT_EQ(post_receive(pair.a.qp, {}), 0);
    EXPECT_EQ(next_completion(pair.a.cq).status, IBV_WC_WR_FLUSH_ERR);
}

PROFILE_TEST(Strict, ReceiveErrorsHaveTheSpecifiedStatuses, "rc")
{
    RcPair small, sealed;

    small.connect();
    ASSERT_EQ(post_receive(small.b.qp, { small.b.buffer.sge(0, 1) }), 0);
    EXPECT_EQ(small.outcome(Work(IBV_WR_SEND, { small.a.buffer.put("12") })),
              IBV_WC_REM_INV_REQ_ERR);
    EXPECT_EQ(next_completion(small.b.cq).status, IBV_WC_LOC_LEN_ERR);

    sealed.connect();
    ASSERT_EQ(
            post_receive(sealed.b.qp, { sealed.device.buffer(8, 0).sge(0, 8) }),
            0);
    EXPECT_EQ(sealed.outcome(Work(IBV_WR_SEND, { sealed.a.buffer.put("12") })),
              IBV_WC_REM_OP_ERR);
    EXPECT_EQ(next_completion(sealed.b.cq).status, IBV_WC_LOC_PROT_ERR);
}

PROFILE_TEST(Strict, LocalKeyIsNoRemoteKey, "rc")
{
    RcPair pair;
    Work   write(IBV_WR_RDMA_WRITE, { pair.a.buffer.put("x") });

    pair.connect();
    EXPECT_EQ(pair.outcome(write.to(uintptr_t(pair.b.buffer.bytes),
                                    pair.b.buffer.mr->lkey)),
              IBV_WC_REM_ACCESS_ERR);
    EXPECT_TRUE(next_event_is(pair.device, IBV_EVENT_QP_ACCESS_ERR, pair.b.qp));
}

PROFILE_TEST(Strict, PathsThatDisagreeFail, "rc")
{
    auto outcome = [](const RcPair::Tweak &tweak) {
        RcPair pair;

        pair.connect([&](ibv_qp_attr &path) {
            path.timeout = 8;
            if (path.dest_qp_num == pair.b.qp->qp_num) {
                tweak(path);
            }
        });
        return pair.outcome(
                Work(IBV_WR_RDMA_READ, { pair.a.buffer.sge(0, 2000) })
                        .to(pair.b.buffer));
    };

    EXPECT_EQ(outcome([](ibv_qp_attr &) {}), IBV_WC_SUCCESS);
    EXPECT_EQ(outcome([](ibv_qp_attr &path) { ++path.sq_psn; }),
              IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(
            outcome([](ibv_qp_attr &path) { ++path.ah_attr.grh.dgid.raw[15]; }),
            IBV_WC_RETRY_EXC_ERR);
    EXPECT_EQ(outcome([](ibv_qp_attr &path) { path.path_mtu = IBV_MTU_2048; }),
              IBV_WC_REM_INV_REQ_ERR);
    EXPECT_EQ(outcome([](ibv_qp_attr &path) { path.max_rd_atomic = 0; }),
              IBV_WC_LOC_QP_OP_ERR);
}

PROFILE_TEST(Strict, DestroyedQpTakesItsCompletionsAndEventsAlong, "rc")
{
    RcPair              pair;
    ibv_qp_init_attr_ex attr = pair.device.rc_attr(pair.b.cq);

    attr.srq  = pair.device.srq(1);
    pair.b.qp = pair.device.qp(attr);
    pair.connect();
    ASSERT_EQ(move_to(pair.b.qp, IBV_QPS_ERR), 0);
    EXPECT_TRUE(becomes_readable(pair.device.context->async_fd));
    ASSERT_EQ(Work(IBV_WR_SEND, {}).post(pair.b.qp), 0);
    EXPECT_TRUE(stays_empty(pair.a.cq));

    ASSERT_EQ(pair.device.destroy(pair.b.qp), 0);
    EXPECT_TRUE(stays_empty(pair.b.cq));
    EXPECT_FALSE(becomes_readable(pair.device.context->async_fd, 0));
}

void write_from_remapped_memory()
{
    constexpr size_t SIZE = 1 << 16;
    RcPair           pair;
    auto             map = [](void *at, int flags) {
        return mmap(at, SIZE, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    };
    void   *bytes = map(nullptr, 0);
    ibv_mr *stale = must(ibv_reg_mr(pair.device.pd, bytes, SIZE, 0));
    auto    write = [&](const ibv_mr *mr) {
        return pair.outcome(
                   Work(IBV_WR_RDMA_WRITE, { { uintptr_t(bytes), 8, mr->lkey } })
                           .to(pair.b.buffer));
    };

    pair.connect();
    EXPECT_EQ(write(stale), IBV_WC_SUCCESS);
    munmap(bytes, SIZE);
    ASSERT_EQ(map(bytes, MAP_FIXED), bytes);

    ibv_mr *fresh = must(ibv_reg_mr(pair.device.pd, bytes, SIZE, 0));
    EXPECT_EQ(write(fresh), IBV_WC_SUCCESS);
    EXPECT_EQ(write(stale), IBV_WC_LOC_PROT_ERR);
    ibv_dereg_mr(fresh);
    ibv_dereg_mr(stale);
}

TEST(Strict, RegionDoesNotReachMemoryMappedInItsPlace)
{
    constexpr int USER_MODE_ONLY = 1;
    int           fd = int(syscall(SYS_userfaultfd, USER_MODE_ONLY));

    if (fd < 0) {
        GTEST_SKIP() << "this system does not allow userfaultfd";
    }

    close(fd);
    isolated({}, write_from_remapped_memory);
}

PROFILE_TEST(Strict, RegistrationObeysTheMemlockLimit, "rc")
{
    __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    __user_cap_data_struct   none[_LINUX_CAPABILITY_U32S_3] = {};
    rlimit                   limit = { 1 << 20, 1 << 20 };
    RcPair                   pair;
    std::vector<char>        big(800000);

    ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
    ASSERT_EQ(syscall(SYS_capset, &header, none), 0);
    EXPECT_EQ(failure(ibv_reg_mr(pair.device.pd, big.data(), big.size(), 0)),
              ENOMEM);
    ASSERT_EQ(pair.device.destroy(pair.a.buffer.mr), 0);
    EXPECT_EQ(ibv_dereg_mr(must(
                      ibv_reg_mr(pair.device.pd, big.data(), big.size(), 0))),
              0);
}

TEST(Strict, AMemlockLimitIsIgnoredOnlyIfItIsAmple)
{
    isolated({ { "AMPLE_MEMLOCK", "1024" } }, [] {
        __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
        __user_cap_data_struct   none[_LINUX_CAPABILITY_U32S_3] = {};
        rlimit                   limit = { 1 << 20, 1 << 20 };
        Device                   device;
        std::vector<char>        big(2 << 20);

        ASSERT_EQ(syscall(SYS_capset, &header, none), 0);
        ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
        EXPECT_EQ(ibv_dereg_mr(must(
                          ibv_reg_mr(device.pd, big.data(), big.size(), 0))),
                  0);

        --limit.rlim_cur;
        ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
        EXPECT_EQ(failure(ibv_reg_mr(device.pd, big.data(), big.size(), 0)),
                  ENOMEM);
    });
}

PROFILE_TEST(Strict, WhatIsNotImplementedSaysSo, "xrc")
{
    RcPair              pair;
    ibv_context        *context = pair.device.context;
    ibv_qp_init_attr_ex attr    = pair.device.rc_attr(pair.a.cq);
    ibv_ah_attr         path    = {};
    ibv_cq_init_attr_ex cq_attr = {};
    ibv_alloc_dm_attr   dm_attr = {};
    mlx5dv_context      mlx5    = {};
    rdma_cm_id         *id;

    pair.connect();
    attr.qp_type = IBV_QPT_UD;
    EXPECT_EQ(failure(ibv_create_qp_ex(context, &attr)), EOPNOTSUPP);
    EXPECT_EQ(failure(ibv_create_ah(pair.device.pd, &path)), EOPNOTSUPP);
    EXPECT_EQ(failure(ibv_create_cq_ex(context, &cq_attr)), EOPNOTSUPP);
    EXPECT_EQ(failure(ibv_alloc_dm(context, &dm_attr)), EOPNOTSUPP);
    EXPECT_EQ(failure(ibv_alloc_mw(pair.device.pd, IBV_MW_TYPE_1)), EOPNOTSUPP);
    EXPECT_EQ(failure(ibv_qp_to_qp_ex(pair.a.qp)), EOPNOTSUPP);
    EXPECT_EQ(
            failure(ibv_reg_mr(pair.device.pd, &attr, 8, IBV_ACCESS_ON_DEMAND)),
            EOPNOTSUPP);
    EXPECT_EQ(ibv_resize_cq(pair.a.cq, 10), EOPNOTSUPP);
    EXPECT_EQ(move_to(pair.a.qp, IBV_QPS_SQD), EOPNOTSUPP);
    EXPECT_EQ(Work(IBV_WR_LOCAL_INV, {}).post(pair.a.qp), EOPNOTSUPP);
    EXPECT_EQ(rdma_create_id(nullptr, &id, nullptr, RDMA_PS_UDP), -1);
    EXPECT_EQ(errno, EOPNOTSUPP);
    EXPECT_FALSE(mlx5dv_is_supported(context->device));
    EXPECT_EQ(mlx5dv_query_device(context, &mlx5), EOPNOTSUPP);
}

// A newer libibverbs looks such a call up in its provider's private table.
PROFILE_TEST(Strict, ACallThatIsNotStoodInForEndsWithAMessage, "xrc")
{
    RcPair pair;
    auto  *table = reinterpret_cast<void (**)()>(
            verbs_get_ctx(pair.device.context)->priv);

    EXPECT_EXIT(table[100](), testing::ExitedWithCode(1),
                "not emulated: run it with --soft-hca=mlx5");
}

PROFILE_TEST(Strict, OnlyTheNodesOwnAddressesAreItsToBind, "xrc")
{
    CmId        id;
    sockaddr_in other = device_address();

    other.sin_addr.s_addr += htonl(1);
    EXPECT_EQ(id.bind(other), EADDRNOTAVAIL);

    other.sin_addr.s_addr = htonl(0x7f090909);
    ASSERT_EQ(rdma_resolve_addr(id.id, nullptr,
                                reinterpret_cast<sockaddr *>(&other), 100),
              0);
    EXPECT_EQ(id.expect(RDMA_CM_EVENT_ADDR_ERROR).status, -EHOSTUNREACH);
}

PROFILE_TEST(Strict, RequestsBeyondTheBacklogAreRejected, "xrc")
{
    std::optional<CmId> listener(std::in_place);
    CmId                queued, excess;

    ASSERT_EQ(listener->bind(device_address()), 0);
    ASSERT_EQ(rdma_listen(listener->id, 1), 0);
    queued.connect(device_address(rdma_get_src_port(listener->id)));
    excess.connect(device_address(rdma_get_src_port(listener->id)));
    excess.expect(RDMA_CM_EVENT_REJECTED);

    EXPECT_FALSE(becomes_readable(queued.channel->fd, 0.1));
    listener.reset();
    queued.expect(RDMA_CM_EVENT_REJECTED);
}

} // namespace
