/* SPDX-License-Identifier: BSD-3-Clause */

// The profiles, failures on demand, the list of leaks, and the fabric's life.

#include "fabric_pid.h"
#include "softhca.h"

#include <atomic>
#include <chrono>
#include <csignal>
#include <list>
#include <random>
#include <sys/mman.h>
#include <thread>

namespace {

constexpr int REFUSED = -1;

// What ibv_query_qp() says that a request was granted
int grant(uint32_t request, ibv_qp_type type = IBV_QPT_RC, uint32_t depth = 64)
{
    Device              device;
    ibv_qp_init_attr_ex attr = device.rc_attr(device.cq());
    ibv_qp_init_attr    queried;
    ibv_qp_attr         qp_attr;

    attr.qp_type             = type;
    attr.cap.max_inline_data = request;
    attr.cap.max_send_wr     = depth;

    ibv_qp *qp = ibv_create_qp_ex(device.context, &attr);
    if (qp == nullptr) {
        EXPECT_EQ(errno, EINVAL);
        return REFUSED;
    }

    EXPECT_EQ(ibv_query_qp(qp, &qp_attr, IBV_QP_CAP, &queried), 0);
    EXPECT_EQ(queried.cap.max_inline_data, attr.cap.max_inline_data);
    EXPECT_EQ(ibv_destroy_qp(qp), 0);
    return int(qp_attr.cap.max_inline_data);
}

TEST(Profiles, GrantInlineAsTheySay)
{
    const std::vector<std::tuple<const char *, ibv_qp_type, uint32_t, int>>
            cases = {
                { "xrc", IBV_QPT_XRC_SEND, 0, 44 },
                { "xrc", IBV_QPT_RC, 0, 60 },
                { "xrc", IBV_QPT_RC, 828, 828 },
                { "xrc", IBV_QPT_XRC_SEND, 828, REFUSED },
                { "xrc-no-inline", IBV_QPT_XRC_SEND, 16, 0 },
                { "rc", IBV_QPT_RC, 9, 9 },
                { "rc", IBV_QPT_RC, 513, REFUSED },
                { "rc-no-inline", IBV_QPT_RC, 16, 0 },
                { "xrc-refuse-inline", IBV_QPT_RC, 201, REFUSED },
                { "xrc-clamp-inline", IBV_QPT_RC, 1000, 48 },
                { "xrc-zero-inline", IBV_QPT_RC, 48, 48 },
                { "xrc-zero-inline", IBV_QPT_RC, 49, 0 },
            };

    for (const auto &each : cases) {
        isolated({ { "PROFILE", std::get<0>(each) } }, [&] {
            EXPECT_EQ(grant(std::get<2>(each), std::get<1>(each)),
                      std::get<3>(each))
                    << std::get<0>(each);
        });
    }
    isolated({ { "PROFILE", "xrc-clamp-inline" }, { "MAX_INLINE", "7" } },
             [] { EXPECT_EQ(grant(64), 7); });
}

PROFILE_TEST(Profiles, InlineLimitMayDependOnDepth, "xrc-refuse-inline")
{
    EXPECT_EQ(grant(100, IBV_QPT_RC, 64), 100);
    EXPECT_EQ(grant(100, IBV_QPT_RC, 256), REFUSED);
}

PROFILE_TEST(Profiles, QueryMayReportMoreInlineThanWorks, "rc-inflate-inline")
{
    Device              device;
    ibv_qp_init_attr_ex attr   = device.rc_attr(device.cq());
    Buffer              buffer = device.buffer(128);
    ibv_qp_init_attr    queried;
    ibv_qp_attr         qp_attr;

    attr.cap.max_inline_data = 97;
    errno                    = EDOM;
    EXPECT_EQ(failure(ibv_create_qp_ex(device.context, &attr)), EDOM);

    attr.cap.max_inline_data = 32;
    ibv_qp *qp               = device.qp(attr);
    bring_up(qp, device.path_to(device.address(qp)));

    ASSERT_EQ(ibv_query_qp(qp, &qp_attr, IBV_QP_CAP, &queried), 0);
    EXPECT_EQ(queried.cap.max_inline_data, 96U);
    for (size_t length : { 32, 33 }) {
        EXPECT_EQ(Work(IBV_WR_RDMA_WRITE, { buffer.sge(0, length) })
                          .to(buffer, 64)
                          .with(IBV_SEND_INLINE)
                          .post(qp),
                  (length == 32) ? 0 : ENOMEM);
    }
}

PROFILE_TEST(Profiles, IgnoredInlineFlagReadsThroughTheKey, "rc-ignore-inline")
{
    RcPair  pair;
    ibv_sge sge = pair.a.buffer.put("text");

    pair.connect();
    EXPECT_EQ(pair.outcome(Work(IBV_WR_RDMA_WRITE, { sge })
                                   .to(pair.b.buffer)
                                   .with(IBV_SEND_INLINE)),
              IBV_WC_SUCCESS);
    sge.lkey = 0;
    EXPECT_EQ(pair.outcome(Work(IBV_WR_RDMA_WRITE, { sge })
                                   .to(pair.b.buffer)
                                   .with(IBV_SEND_INLINE)),
              IBV_WC_LOC_PROT_ERR);
}

TEST(Profiles, LackWhatTheySay)
{
    for (const char *profile : { "rc-no-srq", "rc-broken-srq" }) {
        isolated({ { "PROFILE", profile } }, [&] {
            Device          device;
            ibv_device_attr attr;

            ASSERT_EQ(ibv_query_device(device.context, &attr), 0);
            EXPECT_EQ(attr.max_srq > 0, strcmp(profile, "rc-broken-srq") == 0);
            EXPECT_FALSE(attr.device_cap_flags & IBV_DEVICE_XRC);
            EXPECT_THROW(device.srq(1), std::runtime_error);
            EXPECT_THROW(device.xrcd(), std::runtime_error);
            EXPECT_THROW(device.xrc_send_qp(device.cq()), std::runtime_error);
        });
    }
}

// The codes are those of 4 lanes, of 25 Gb/s and of 100.
TEST(Profiles, PortsClaimTheSpeedOfARealAdapter)
{
    for (const auto &each : { std::pair("xrc", 32), std::pair("rc", 32),
                              std::pair("xrc-400g", 128) }) {
        isolated({ { "PROFILE", each.first } }, [&] {
            ibv_port_attr attr;

            ASSERT_EQ(ibv_query_port(Device().context, 1, &attr), 0);
            EXPECT_EQ(attr.active_width, 2);
            EXPECT_EQ(attr.active_speed, each.second);
        });
    }
}

PROFILE_TEST(Profiles, OpenQpMayBeMissing, "xrc-no-open-qp")
{
    Device    device;
    ibv_xrcd *xrcd = device.xrcd();

    EXPECT_EQ(failure(device.open_qp(xrcd, device.xrc_recv_qp(xrcd)->qp_num)),
              EOPNOTSUPP);
}

PROFILE_TEST(Profiles, FewQpsAreCountedOverTheNode, "xrc-few-qps")
{
    RcPair              pairs[4];
    ibv_qp_init_attr_ex attr = pairs[0].device.rc_attr(pairs[0].a.cq);

    EXPECT_EQ(failure(ibv_create_qp_ex(pairs[0].device.context, &attr)),
              ENOMEM);
    ASSERT_EQ(pairs[3].device.destroy(pairs[3].a.qp), 0);
    EXPECT_NO_THROW(pairs[0].device.qp(attr));
}

PROFILE_TEST(Profiles, SecondPortHasItsOwnAddress, "xrc-two-ports")
{
    CmId        listener, client;
    sockaddr_in address = listener.listen();

    address.sin_addr.s_addr += htonl(1 << 8);
    client.connect(address);

    CmId server(listener.expect(RDMA_CM_EVENT_CONNECT_REQUEST).id);
    server.create_qp();
    ASSERT_EQ(post_receive(server.id->qp, {}), 0);
    ASSERT_EQ(rdma_accept(server.id, nullptr), 0);
    client.expect(RDMA_CM_EVENT_ESTABLISHED);

    EXPECT_EQ(std::pair(+client.id->port_num, +server.id->port_num),
              std::pair(2, 2));
    ASSERT_EQ(Work(IBV_WR_SEND, {}).post(client.id->qp), 0);
    EXPECT_EQ(next_completion(client.id->send_cq).status, IBV_WC_SUCCESS);
}

// As in MPI_THREAD_MULTIPLE, with a rank that is bound to a core
PROFILE_TEST(Polling, UnderASpinlockLetsAThreadOnItsCoreHaveTheLock, "xrc")
{
    using Clock = std::chrono::steady_clock;

    Device             device;
    ibv_cq            *cq = device.cq();
    std::atomic<int>   turns{ 0 };
    pthread_spinlock_t lock;
    cpu_set_t          core;
    ibv_wc             wc;

    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    ASSERT_EQ(sched_setaffinity(0, sizeof(core), &core), 0);
    pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);

    std::thread other([&] {
        for (; turns < 40; ++turns) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
            pthread_spin_lock(&lock);
            pthread_spin_unlock(&lock);
        }
    });

    for (auto end = Clock::now() + std::chrono::seconds(20);
         (turns < 40) && (Clock::now() < end);) {
        pthread_spin_lock(&lock);
        EXPECT_EQ(ibv_poll_cq(cq, 1, &wc), 0);
        pthread_spin_unlock(&lock);
    }
    EXPECT_EQ(turns, 40);
    other.join();
}

// What the function writes on stderr, up to and including its exit
std::string
stderr_of(const Variables &variables, const std::function<void()> &body)
{
    int  file       = memfd_create("stderr", 0);
    char text[4096] = "";

    isolated(variables, [&] {
        dup2(file, STDERR_FILENO);
        body();
        exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
    });
    EXPECT_GE(pread(file, text, sizeof(text) - 1, 0), 0);
    close(file);
    return text;
}

TEST(Failures, NamedCallFailsOnItsNthUseOnly)
{
    auto text = stderr_of({ { "FAIL", "ibv_create_cq:2,ibv_alloc_pd:2" } }, [] {
        Device device;

        EXPECT_NO_THROW(device.cq());
        EXPECT_EQ(
                failure(ibv_create_cq(device.context, 1, nullptr, nullptr, 0)),
                ENOMEM);
        EXPECT_NO_THROW(device.cq());
        EXPECT_THROW(device.another_pd(), std::runtime_error);
    });

    EXPECT_EQ(
            text,
            "softhca: failing ibv_create_cq, as XRCINLINE_SOFTHCA_FAIL asks\n"
            "softhca: failing ibv_alloc_pd, as XRCINLINE_SOFTHCA_FAIL asks\n");
}

// rdma_create_ep() makes ten or so control calls, and must undo them itself.
TEST(Failures, EachCallInTurnLeaksNothing)
{
    int nth = 0;

    for (bool failed = true; failed && (nth < 100);) {
        auto text = stderr_of(
                { { "FAIL", "any:" + std::to_string(++nth) },
                  { "LEAKS", "y" } },
                [] {
                    sockaddr_in address = {
                        AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {}
                    };
                    rdma_addrinfo    info = {};
                    ibv_qp_init_attr attr = {};
                    rdma_cm_id      *id;

                    info.ai_port_space = RDMA_PS_TCP;
                    info.ai_qp_type    = IBV_QPT_RC;
                    info.ai_dst_addr   = reinterpret_cast<sockaddr *>(&address);
                    attr.cap           = { 1, 1, 1, 1, 0 };
                    if (rdma_create_ep(&id, &info, nullptr, &attr) == 0) {
                        _exit(EXIT_SUCCESS);
                    }
                    EXPECT_EQ(errno, ENOMEM);
                });

        failed = !text.empty();
        EXPECT_EQ(text.find("leaked"), std::string::npos) << text;
    }
    EXPECT_GT(nth, 10);
    EXPECT_LT(nth, 100);
}

TEST(Leaks, AreListedAtExitAndAtClose)
{
    EXPECT_EQ(stderr_of({ { "LEAKS", "y" } }, [] { RcPair(), CmId(); }), "");
    EXPECT_EQ(stderr_of({ { "LEAKS", "y" } },
                        [] {
                            ibv_alloc_pd(Device().context);
                            rdma_create_event_channel();
                            ibv_open_device(ibv_get_device_list(nullptr)[0]);
                        }),
              "softhca: leaked: protection domain\n"
              "softhca: leaked: rdma_cm event channel\n"
              "softhca: leaked: device context\n");
}

TEST(Settings, BadOnesAreNamed)
{
    const std::vector<Variables::value_type> bad = {
        { "CM_TIMEOUT", "0" },
        { "FAILOVER", "0" },
        { "SUBNETS", "two" },
        { "LINK_LOCAL", "maybe" },
        { "CM_PACKETS", "lose" },
        { "CM_PACKETS", "lose:req" },
        { "CM_PACKETS", "lose:req:0" },
        { "CM_PACKETS", "lose:req:3-2" },
        { "CM_PACKETS", "lose:req:1,drop:req:2" },
        { "CM_PACKETS", "lose:mra:1" },
        { "PROFILE", "nope" },
        { "NODE", "254" },
        { "MAX_INLINE", "-1" },
        { "LEAKS", "maybe" },
        { "FAIL", "ibv_no:1" },
        { "FABRIC", std::string(49, 'x') }
    };

    for (const auto &setting : bad) {
        auto text = stderr_of({ setting }, [] {
            EXPECT_EQ(failure(ibv_get_device_list(nullptr)), EINVAL);
            EXPECT_EQ(failure(rdma_create_event_channel()), EINVAL);
        });

        EXPECT_EQ(text.find("softhca: XRCINLINE_SOFTHCA_" + setting.first), 0U)
                << text;
    }
}

// A fabric of one test's own
struct Fabric : testing::Test {
    bool is_gone() const
    {
        return eventually([&] { return grep("/proc/net/unix", name).empty(); });
    }

    pid_t pid() const
    {
        return fabric_pid(name);
    }

    const std::string name = "own-" + std::to_string(getpid());
    const Variables   own  = { { "FABRIC", name } };
};

void work_forever(Channel &)
{
    for (;;) {
        RcPair pair;
        CmId   listener, client;

        client.connect(listener.listen());
        pair.connect();
        for (int i = 0; i < 20; ++i) {
            ASSERT_EQ(pair.outcome(Work(IBV_WR_RDMA_WRITE,
                                        { pair.a.buffer.sge(0, BUFFER_SIZE) })
                                           .to(pair.b.buffer)),
                      IBV_WC_SUCCESS);
        }
    }
}

TEST_F(Fabric, KilledProcessesLeaveNothingAndHarmNobody)
{
    auto         files = list_folder("/dev/shm");
    std::mt19937 random(1);
    auto         kill_some = [&] {
        for (int round = 0; round < 20; ++round) {
            std::list<Child> victims;

            for (int i = 0; i < 3; ++i) {
                victims.emplace_back(with(own, work_forever));
            }
            usleep(random() % 20000);
        }
    };

    // First with the fabric coming and going, and then with it kept up
    kill_some();
    EXPECT_TRUE(is_gone());

    Child survivor(with(own, [](Channel &parent) {
        RcPair pair;

        parent.send();
        parent.receive();
        pair.connect();
        EXPECT_EQ(pair.outcome(Work(IBV_WR_RDMA_WRITE, {})), IBV_WC_SUCCESS);
    }));
    survivor.receive();

    auto folder = "/proc/" + std::to_string(pid());
    auto usage  = [&] {
        return std::pair(list_folder(folder + "/fd").size(),
                          grep(folder + "/maps", "softhca").size());
    };
    usleep(100000);
    auto before = usage();
    kill_some();
    EXPECT_TRUE(eventually([&] {
        auto [fds, mappings] = usage();

        return (fds <= before.first) && (mappings <= before.second);
    }));

    survivor.send();
    EXPECT_TRUE(survivor.succeeded());
    EXPECT_TRUE(is_gone());
    EXPECT_EQ(list_folder("/dev/shm"), files);
}

TEST_F(Fabric, ItsDeathIsAFatalDeviceErrorAndNoHang)
{
    isolated(own, [&] {
        {
            RcPair pair;
            ibv_wc wc;

            pair.connect();
            kill(pid(), SIGKILL);
            EXPECT_TRUE(next_event_is(pair.device, IBV_EVENT_DEVICE_FATAL,
                                      nullptr));
            EXPECT_TRUE(eventually(
                    [&] { return ibv_poll_cq(pair.a.cq, 1, &wc) < 0; }));
            EXPECT_EQ(failure(ibv_alloc_pd(pair.device.context)), EIO);
        }
        EXPECT_NO_THROW(RcPair().connect());
    });
}

} // namespace
