/* SPDX-License-Identifier: BSD-3-Clause */

// QPs that several peers share: who shares, how fairly, and what a death does.

#include "fixture.h"

#include "cm_calls.h"

#include <deque>
#include <infiniband/verbs.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace {

// Its 8 QPs show when something is left.
const Variables SMALL_NODE = { { "PROFILE", "xrc-few-qps" }, { "NODE", "7" } };

// For the processes that start after it
void ask_senders_soon()
{
    setenv("UCX_XRCINLINE_KEEPALIVE_TIME", "100ms", 1);
}

// How many more QPs this process's node can have
size_t free_qps()
{
    ibv_device          **devices = ibv_get_device_list(nullptr);
    ibv_context          *context = ibv_open_device(devices[0]);
    ibv_pd               *pd      = ibv_alloc_pd(context);
    ibv_cq               *cq   = ibv_create_cq(context, 1, nullptr, nullptr, 0);
    ibv_qp_init_attr      attr = { nullptr,           cq,         cq, nullptr,
                                   { 1, 1, 1, 1, 0 }, IBV_QPT_RC, 0 };
    std::vector<ibv_qp *> qps;

    while (ibv_qp *qp = ibv_create_qp(pd, &attr)) {
        qps.push_back(qp);
    }
    for (ibv_qp *qp : qps) {
        ibv_destroy_qp(qp);
    }
    ibv_destroy_cq(cq);
    ibv_dealloc_pd(pd);
    ibv_close_device(context);
    ibv_free_device_list(devices);
    return qps.size();
}

// A process on the small node that tells how many QPs are in use there
class Census : public Child {
public:
    Census() :
        Child(on_device(SMALL_NODE, [](Channel &parent) {
            while (parent.receive() == "go") {
                parent.put(8 - free_qps());
            }
        }))
    {
    }

    size_t in_use() const
    {
        send();
        return get<size_t>();
    }

    // Well before an idle receiver gives up waiting, and ends
    bool falls_to_zero(const Entity &sender) const
    {
        return eventually(
                [&] {
                    sender.progress();
                    return in_use() == 0;
                },
                20);
    }
};

void send_some(const Entity &sender, uct_ep_h ep, uint32_t stream_number)
{
    for (uint32_t number = 0; number < 50; ++number) {
        ASSERT_EQ(sender.send(ep, numbered(stream_number, number,
                                           STREAM_MAX_LENGTH)),
                  UCS_OK);
    }
    ASSERT_EQ(flush(sender, ep), UCS_OK);
}

std::string report_after_sending(const Settings                      &settings,
                                 const std::vector<const Receiver *> &receivers)
{
    auto sender =
            std::make_unique<Entity>(settings + Settings{ { "REPORT", "y" } });
    static uint32_t stream_number;

    for (const Receiver *receiver : receivers) {
        send_some(*sender, sender->connect(receiver->address), stream_number++);
    }
    return report_of(sender);
}

DEVICE_TEST(SoftSharing, OnlyOneJobOnOneNodeSharesAQp)
{
    Receiver a, b, other_node(Variables{ { "NODE", "1" } }),
            other_job({}, { { "XRC_DOMAIN",
                              one_job().at("XRC_DOMAIN") + "-other" } }),
            no_job({}, {}), no_job_either({}, {});

    EXPECT_TRUE(contains(report_after_sending({}, { &a, &b }), "send_qps=1 "));
    EXPECT_TRUE(contains(report_after_sending({}, { &a, &other_node }),
                         "send_qps=2 "));
    EXPECT_TRUE(contains(report_after_sending({}, { &a, &other_job }),
                         "send_qps=2 "));
    EXPECT_TRUE(contains(report_after_sending({}, { &no_job, &no_job_either }),
                         "send_qps=2 "));
    EXPECT_TRUE(contains(
            report_after_sending({ { "ISOLATE_PEERS", "y" } }, { &a, &b }),
            "send_qps=2 "));
}

DEVICE_TEST(SoftSharing, TheLauncherNamesTheJobAndNoNameIsLeft)
{
    std::string job = one_job().at("XRC_DOMAIN");

    for (const char *variable : { "SLURM_JOB_ID", "PMIX_NAMESPACE" }) {
        setenv(variable, (job + variable).c_str(), 1);
        {
            Entity entity;
            EXPECT_EQ(grep("/proc/net/unix", job + variable).size(), 1U);
        }
        EXPECT_TRUE(grep("/proc/net/unix", job).empty());
    }
}

// Returns whether a descriptor came.
bool fetches_domain(const std::string &line)
{
    std::string name    = line.substr(line.find('@') + 1);
    sockaddr_un address = { AF_UNIX, {} };
    int         sock    = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    char        byte, control[64];
    iovec       iov     = { &byte, 1 };
    msghdr      message = { nullptr, 0, &iov, 1, control, sizeof(control), 0 };

    name.copy(address.sun_path + 1, name.size());
    EXPECT_EQ(connect(sock, reinterpret_cast<sockaddr *>(&address),
                      offsetof(sockaddr_un, sun_path) + 1 + name.size()),
              0);
    return (recvmsg(sock, &message, 0) > 0) && (message.msg_controllen > 0);
}

TEST(SoftSharing, AnotherUserCannotGetTheDomain)
{
    constexpr uid_t NOBODY = 65534;

    if (!Child([](Channel &) {
             _exit(((getuid() != NOBODY) && (setuid(NOBODY) == 0)) ? 0 : 1);
         }).succeeded()) {
        GTEST_SKIP() << "only root can become another user";
    }

    Receiver holder;
    auto     lines = grep("/proc/net/unix", one_job().at("XRC_DOMAIN"));

    ASSERT_FALSE(lines.empty());
    EXPECT_TRUE(Child([&](Channel &) {
                    EXPECT_TRUE(fetches_domain(lines[0]));
                    ASSERT_EQ(setuid(NOBODY), 0);
                    EXPECT_FALSE(fetches_domain(lines[0]));
                }).succeeded());
}

DEVICE_TEST(SoftSharing, APeerThatJoinsAFullQpGetsItsShare)
{
    Entity              sender(Settings{ { "TX_QUEUE_LEN", "8" } });
    std::deque<Entity>  receivers;
    std::deque<Region>  targets;
    std::deque<Pending> floods;
    int                 counts[3] = {};
    bool                stop      = false;

    for (int i = 0; i < 3; ++i) {
        uct_ep_h ep =
                sender.connect(receivers.emplace_back(one_job()).address());
        const Region *target =
                &targets.emplace_back(receivers.back(), "........");

        floods.emplace_back([&, ep, target, i] {
            ucs_status_t status = uct_ep_put_short(
                    ep, "put", 3, target->address(), target->rkey);

            counts[i] += status == UCS_OK;
            return ((status == UCS_OK) && !stop) ? UCS_INPROGRESS : status;
        });
        ASSERT_EQ(uct_ep_pending_add(ep, &floods.back(), 0), UCS_OK);
        ASSERT_TRUE(sender.progress_until([&] { return counts[i] > 20; }));
    }

    std::fill_n(counts, 3, 0);
    ASSERT_TRUE(sender.progress_until(
            [&] { return counts[0] + counts[1] + counts[2] >= 900; }));
    for (int count : counts) {
        EXPECT_NEAR(count, 300, 30);
    }

    stop = true;
    EXPECT_TRUE(sender.progress_until([&] {
        return uct_iface_flush(sender.iface, 0, nullptr) == UCS_OK;
    }));
}

TEST(SoftSharing, TheNodeKeepsOneReceiveQpWhenItsCreatorGoes)
{
    for (bool is_killed : { false, true }) {
        isolated({}, [&] {
            ask_senders_soon();
            Census   census;
            Receiver creator(SMALL_NODE), neighbour(SMALL_NODE),
                    latecomer(SMALL_NODE);
            Entity   sender;
            uct_ep_h to_creator   = sender.connect(creator.address),
                     to_neighbour = sender.connect(neighbour.address),
                     to_latecomer = sender.connect(latecomer.address);

            send_some(sender, to_creator, 0);
            send_some(sender, to_neighbour, 0);
            if (is_killed) {
                creator.kill();
            } else {
                creator.send("exit");
                ASSERT_TRUE(creator.succeeded());
            }

            send_some(sender, to_neighbour, 1);
            send_some(sender, to_latecomer, 0);
            EXPECT_TRUE(eventually([&] { return neighbour.count() == 100; }));
            EXPECT_TRUE(sender.progress_until(
                    [&] { return census.in_use() == 1; }));
            EXPECT_TRUE(sender.failures.empty());

            uct_ep_destroy(to_neighbour);
            uct_ep_destroy(to_latecomer);
            EXPECT_TRUE(sender.progress_until(
                    [&] { return census.in_use() == 0; }));
        });
    }
}

DEVICE_TEST(SoftSharing, APeerThatFindsTheQpGoneConnectsAfresh)
{
    Receiver creator, joiner, latecomer;
    Entity   sender;
    uct_ep_h to_creator = sender.connect(creator.address);

    send_some(sender, to_creator, 0);
    send_some(sender, sender.connect(joiner.address), 0);
    creator.kill();
    joiner.kill();

    send_some(sender, sender.connect(latecomer.address), 0);
    EXPECT_TRUE(eventually([&] { return latecomer.count() == 50; }));
}

// A handle from ibv_open_qp() gets no event when its QP breaks.
TEST(SoftSharing, ABrokenQpIsReleasedByThoseThatJoinedIt)
{
    isolated({}, [] {
        ask_senders_soon();
        Census   census;
        Receiver creator(SMALL_NODE), victim(SMALL_NODE), idle(SMALL_NODE);
        Entity   sender;
        uct_ep_h eps[] = { sender.connect(creator.address),
                           sender.connect(victim.address),
                           sender.connect(idle.address) };

        for (uct_ep_h ep : eps) {
            send_some(sender, ep, 0);
        }
        victim.kill();
        ASSERT_EQ(census.in_use(), 1U);

        ASSERT_TRUE(sender.progress_until([&] {
            return sender.try_send(eps[1], "lost") == UCS_ERR_CONNECTION_RESET;
        }));
        EXPECT_TRUE(census.falls_to_zero(sender));
    });
}

// The neighbour keeps the QP alive, so the receiver's new link is on the same
// QP as its old one.
TEST(SoftSharing, AnEndpointCanBeReplacedWhereAQpHasOneSlot)
{
    isolated({ { "PROFILE", "xrc-one-qp-slot" } }, [] {
        Entity   neighbour(one_job()), receiver(one_job()), sender;
        uct_ep_h old_ep = sender.connect(receiver.address());

        stream(sender, sender.connect(neighbour.address()), neighbour, 20);
        stream(sender, old_ep, receiver, 20);
        uct_ep_destroy(old_ep);

        uct_ep_h ep = sender.connect(receiver.address());
        ASSERT_EQ(sender.send(ep, "first"), UCS_OK);
        ASSERT_EQ(flush(sender, ep), UCS_OK);
        keep_doing([&] { receiver.progress(); }, 0.1);

        ASSERT_EQ(sender.send(ep, "second"), UCS_OK);
        EXPECT_TRUE(progress_until({ &sender, &receiver }, [&] {
            return receiver.received.size() == 2;
        }));
    });
}

TEST(SoftSharing, ARepeatedOrLostPacketLeavesNoLinkBehind)
{
    isolated({ { "CM_TIMEOUT", "100" }, { "CM_PACKETS", "repeat:req:1" } }, [] {
        ask_senders_soon();
        Census   census;
        Receiver creator(SMALL_NODE),
                joiner(Variables{ { "NODE", "7" },
                                  { "CM_PACKETS", "lose:rej:1" } });
        Entity   sender;
        uct_ep_h eps[] = { sender.connect(creator.address),
                           sender.connect(joiner.address) };

        for (uct_ep_h ep : eps) {
            send_some(sender, ep, 0);
        }
        for (uct_ep_h ep : eps) {
            uct_ep_destroy(ep);
        }
        EXPECT_TRUE(census.falls_to_zero(sender));
    });
}

DEVICE_TEST(SoftSharing, IsolatedPeersFailAlone)
{
    Receiver survivor, victim;
    Entity   sender(Settings{ { "ISOLATE_PEERS", "y" } });
    uct_ep_h to_survivor = sender.connect(survivor.address),
             to_victim   = sender.connect(victim.address);

    send_some(sender, to_survivor, 0);
    send_some(sender, to_victim, 0);
    victim.kill();
    EXPECT_TRUE(sender.progress_until([&] {
        return sender.try_send(to_victim, "lost") == UCS_ERR_CONNECTION_RESET;
    }));

    send_some(sender, to_survivor, 1);
    EXPECT_EQ(sender.failures.size(), 1U);
}

// Nothing tells the joiner, and in the last two cases nothing tells the
// creator.
TEST(SoftSharing, TheQpOfASenderThatHasGoneIsReleased)
{
    enum Fate {
        KILLED,
        KILLED_WITH_THE_CREATOR,
        UNHEARD
    };

    for (Fate fate : { KILLED, KILLED_WITH_THE_CREATOR, UNHEARD }) {
        SCOPED_TRACE(fate);
        isolated({}, [&] {
            ask_senders_soon();
            Census   census;
            Receiver creator(SMALL_NODE), joiner(SMALL_NODE);
            Child    doomed(on_device(
                       (fate == UNHEARD) ?
                               Variables{ { "CM_PACKETS", "lose:dreq:1-100" } } :
                               Variables{},
                       [&](Channel &parent) {
                        Entity sender;

                        send_some(sender, sender.connect(creator.address), 0);
                        send_some(sender, sender.connect(joiner.address), 0);
                        parent.send();
                        parent.receive();
                    }));

            // One that only computes, or is stopped, keeps its QP.
            doomed.receive();
            usleep(500000);
            doomed.stop();
            usleep(200000);
            EXPECT_EQ(census.in_use(), 1U);

            if (fate == KILLED_WITH_THE_CREATOR) {
                creator.kill();
            }
            doomed.kill();
            EXPECT_TRUE(eventually([&] { return census.in_use() == 0; }, 20));
        });
    }
}

// A query is a command to the adapter's firmware.
DEVICE_TEST(SoftSharing, JoiningQueriesNoQp)
{
    Entity sender, creator(one_job()), first(one_job()), second(one_job());

    greet(sender, creator);
    size_t before = qp_queries_made();

    greet(sender, first);
    greet(sender, second);
    EXPECT_EQ(qp_queries_made(), before);
}

// mlx5 logs each refusal in the kernel.
DEVICE_TEST(SoftSharing, NoRequestIsRefusedWhenTheCreatorClosesFirst)
{
    testing::internal::CaptureStderr();
    {
        auto   creator = std::make_unique<Entity>(one_job());
        Entity sender, joiner(one_job());

        greet(sender, *creator);
        uct_ep_h ep = greet(sender, joiner);
        creator.reset();
        keep_doing([&] { sender.progress(), joiner.progress(); }, 0.1);
        stream(sender, ep, joiner, 20);
    }
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

} // namespace
