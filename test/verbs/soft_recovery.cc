// SPDX-License-Identifier: BSD-3-Clause

// A shared QP that breaks, and the peers on it that are not to blame.

#include "fixture.h"

#include "cm_calls.h"

#include <deque>

namespace {

const Settings ATOMICS = { { "ATOMICS", "y" } };

// Nothing is read before the sender next polls, so what follows stays behind
// it.
void send_to_the_dead(const Entity &sender, uct_ep_h ep)
{
    ASSERT_EQ(sender.try_bcopy(ep, pattern(1000, 1)), UCS_OK);
}

// One operation of each kind, posted with no progress call between them
class EveryOperation {
public:
    EveryOperation(const Entity &sender, uct_ep_h ep, const Entity &receiver) :
        source(sender, pattern(3000, 2)), copy(sender, std::string(3000, '?')),
        target(receiver, std::string(4000, '\0')), from(sender), to(ep)
    {
    }

    void post()
    {
        uct_iov_t out = source.iov(0, 3000), in = copy.iov(0, 3000);

        ASSERT_EQ(Entity::try_short(to, "an inline message"), UCS_OK);
        ASSERT_EQ(uct_ep_put_short(to, "short", 5, target.address() + 8,
                                   target.rkey),
                  UCS_OK);
        ASSERT_EQ(uct_ep_atomic64_post(to, UCT_ATOMIC_OP_ADD, 5,
                                       target.address(), target.rkey),
                  UCS_OK);
        ASSERT_EQ(Entity::try_bcopy(to, pattern(2000, 3)), UCS_OK);
        ASSERT_EQ(uct_ep_put_zcopy(to, &out, 1, target.address() + 1000,
                                   target.rkey, &comps[0]),
                  UCS_INPROGRESS);
        ASSERT_EQ(uct_ep_fence(to, 0), UCS_OK);
        ASSERT_EQ(uct_ep_get_zcopy(to, &in, 1, target.address() + 1000,
                                   target.rkey, &comps[1]),
                  UCS_INPROGRESS);
        ASSERT_EQ(uct_ep_get_bcopy(to, unpack_string, &got, 5,
                                   target.address() + 8, target.rkey,
                                   &comps[2]),
                  UCS_INPROGRESS);
        ASSERT_EQ(uct_ep_atomic64_fetch(to, UCT_ATOMIC_OP_ADD, 1, &old,
                                        target.address(), target.rkey,
                                        &comps[3]),
                  UCS_INPROGRESS);
        ASSERT_EQ(uct_ep_am_zcopy(to, Entity::AM_ID, "head", 4, &out, 1, 0,
                                  &comps[4]),
                  UCS_INPROGRESS);
        ASSERT_EQ(uct_ep_flush(to, 0, &comps[5]), UCS_INPROGRESS);
    }

    void expect_each_once(Entity &receiver)
    {
        EXPECT_EQ(comps[5].wait(from, UCS_INPROGRESS), UCS_OK);
        for (const Completion &comp : comps) {
            EXPECT_EQ(comp.count, 0);
            EXPECT_EQ(comp.status, UCS_OK);
        }

        keep_doing([&] { receiver.progress(); }, 0.02);
        EXPECT_TRUE(receiver.received ==
                    std::vector<std::string>({ "an inline message",
                                               pattern(2000, 3),
                                               "head" + source.bytes }));
        EXPECT_TRUE(copy.bytes == source.bytes);
        EXPECT_EQ(got, "short");
        EXPECT_EQ(old, 5U);
        EXPECT_EQ(target.bytes[0], 6);
    }

private:
    Region        source, copy, target;
    const Entity &from;
    uct_ep_h      to;
    Completion    comps[6];
    std::string   got;
    uint64_t      old = 0;
};

void neighbour_survives(bool victim_is_creator, bool is_killed)
{
    Receiver victim;
    Entity   sender(ATOMICS), neighbour(one_job() + ATOMICS);
    uct_ep_h to_victim =
            victim_is_creator ? greet(sender, victim.address) : nullptr;
    uct_ep_h       to_neighbour = greet(sender, neighbour);
    EveryOperation operations(sender, to_neighbour, neighbour);

    to_victim = victim_is_creator ? to_victim : greet(sender, victim.address);
    ASSERT_EQ(requests_made(), 1U);
    if (is_killed) {
        victim.kill();
    } else {
        victim.send("exit");
        ASSERT_TRUE(victim.succeeded());
    }
    usleep(20000);

    send_to_the_dead(sender, to_victim);
    operations.post();
    operations.expect_each_once(neighbour);

    EXPECT_EQ(sender.failures,
              (decltype(sender.failures){
                      { to_victim, UCS_ERR_CONNECTION_RESET } }));
    EXPECT_EQ(requests_made(), 2U);
}

TEST(SoftRecovery, OnlyTheDeadPeerFailsAndEveryOtherOperationRunsOnce)
{
    for (bool victim_is_creator : { false, true }) {
        for (bool is_killed : { false, true }) {
            SCOPED_TRACE(testing::Message() << "creator: " << victim_is_creator
                                            << ", killed: " << is_killed);
            isolated({},
                     [&] { neighbour_survives(victim_is_creator, is_killed); });
        }
    }
}

DEVICE_TEST(SoftRecovery, APeerThatIsLeftAloneOnTheQpSurvivesTheCreatorsExit)
{
    Receiver creator;
    Entity   sender, neighbour(one_job());
    uct_ep_h to_creator   = greet(sender, creator.address),
             to_neighbour = greet(sender, neighbour);
    Region target(neighbour, std::string(200, '.'));

    uct_ep_destroy(to_creator);
    keep_doing([&] { sender.progress(); }, 0.1);
    creator.send("exit");
    ASSERT_TRUE(creator.succeeded());
    usleep(20000);

    for (size_t at = 0; at < target.bytes.size(); ++at) {
        ASSERT_TRUE(sender.progress_until([&] {
            return uct_ep_put_short(to_neighbour, "p", 1, target.address() + at,
                                    target.rkey) != UCS_ERR_NO_RESOURCE;
        }));
        sender.progress();
    }
    EXPECT_EQ(flush(sender, to_neighbour), UCS_OK);
    EXPECT_EQ(target.bytes, std::string(200, 'p'));
    EXPECT_TRUE(sender.failures.empty());
}

// An adapter may run the put, and only then refuse the rest of the get.
DEVICE_TEST(SoftRecovery, APutIsFencedBehindAGetFromAnotherPeer)
{
    watch_posts();

    Entity   sender, first(one_job()), second(one_job());
    uct_ep_h to_first = greet(sender, first), to_second = greet(sender, second);
    Region   read(first, "to be read"), written(second, "..........");
    Completion  comp;
    std::string got;
    auto        is_fenced = [&](uct_ep_h ep, const Region &target) {
        EXPECT_EQ(uct_ep_put_short(ep, "put", 3, target.address(), target.rkey),
                         UCS_OK);
        return last_request_was_fenced();
    };

    EXPECT_FALSE(is_fenced(to_second, written));
    ASSERT_EQ(uct_ep_get_bcopy(to_first, unpack_string, &got, 8, read.address(),
                               read.rkey, &comp),
              UCS_INPROGRESS);
    EXPECT_FALSE(is_fenced(to_first, read));
    EXPECT_TRUE(is_fenced(to_second, written));
    EXPECT_FALSE(is_fenced(to_second, written));
    EXPECT_EQ(comp.wait(sender, UCS_INPROGRESS), UCS_OK);
}

DEVICE_TEST(SoftRecovery, ABadKeyFailsOnlyItsOwnPeer)
{
    Entity   sender(ATOMICS), other(one_job()), neighbour(one_job() + ATOMICS);
    uct_ep_h to_other     = greet(sender, other),
             to_neighbour = greet(sender, neighbour);
    EveryOperation operations(sender, to_neighbour, neighbour);
    std::string    bytes = pattern(1000, 1);

    EXPECT_TRUE(sender.attr.cap.flags & UCT_IFACE_FLAG_ERRHANDLE_PEER_FAILURE);
    ASSERT_EQ(uct_ep_put_bcopy(to_other, pack_string, &bytes, 8, 12345), 1000);
    operations.post();
    operations.expect_each_once(neighbour);
    ASSERT_EQ(sender.failures.size(), 1U);
    EXPECT_EQ(sender.failures[0].first, to_other);
}

TEST(SoftRecovery, AMessageThatArrivedUnacknowledgedIsNotDeliveredAgain)
{
    // The second time, the receiver has already dropped the old link.
    for (double pause : { 0.0, 2.5 }) {
        isolated({ { "LOSE_ACKS", "777:2" } }, [&] {
            Entity                         sender, receiver(one_job());
            uct_ep_h                       ep       = greet(sender, receiver);
            const std::vector<std::string> messages = { "the first",
                                                        pattern(777, 1),
                                                        "the third" };

            for (const auto &message : messages) {
                ASSERT_EQ(sender.try_send(ep, message), UCS_OK);
            }
            ASSERT_TRUE(sender.progress_until(
                    [&] { return requests_made() == 2; }));
            keep_doing([&] { receiver.progress(); }, pause);

            EXPECT_EQ(flush(sender, ep), UCS_OK);
            keep_doing([&] { receiver.progress(); }, 0.02);
            EXPECT_TRUE(receiver.received == messages);
            EXPECT_EQ(requests_made(), 3U);
            EXPECT_TRUE(sender.failures.empty());
        });
    }
}

TEST(SoftRecovery, AfterATimeoutOnlyAPeerWithAPutOrAnAtomicFails)
{
    isolated({ { "LOSE_ACKS", "777:1" } }, [] {
        Entity sender(ATOMICS), talker(one_job()), putter(one_job()),
                adder(one_job() + ATOMICS);
        uct_ep_h to_talker = greet(sender, talker),
                 to_putter = greet(sender, putter),
                 to_adder  = greet(sender, adder);
        Region read(talker, "unharmed"), written(putter, "........"),
                sum(adder, std::string(32, '\0'));
        Completion  comp;
        std::string got;

        ASSERT_EQ(sender.try_send(to_talker, pattern(777, 1)), UCS_OK);
        ASSERT_EQ(uct_ep_put_short(to_putter, "put", 3, written.address(),
                                   written.rkey),
                  UCS_OK);
        ASSERT_EQ(uct_ep_atomic64_post(to_adder, UCT_ATOMIC_OP_ADD, 1,
                                       sum.address(), sum.rkey),
                  UCS_OK);
        ASSERT_EQ(uct_ep_get_bcopy(to_talker, unpack_string, &got, 8,
                                   read.address(), read.rkey, &comp),
                  UCS_INPROGRESS);

        EXPECT_EQ(comp.wait(sender, UCS_INPROGRESS), UCS_OK);
        EXPECT_EQ(got, "unharmed");
        EXPECT_EQ((std::map<uct_ep_h, ucs_status_t>(sender.failures.begin(),
                                                    sender.failures.end())),
                  (std::map<uct_ep_h, ucs_status_t>{
                          { to_putter, UCS_ERR_ENDPOINT_TIMEOUT },
                          { to_adder, UCS_ERR_ENDPOINT_TIMEOUT } }));
        EXPECT_EQ(written.bytes, "........");
    });
}

// While its second request is lost, 1100 other senders come and go.
TEST(SoftRecovery, APeerWhoseCountWasForgottenFailsAndRepeatsNothing)
{
    isolated(
            { { "LOSE_ACKS", "777:1" },
              { "CM_PACKETS", "lose:req:2" },
              { "CM_TIMEOUT", "60000" } },
            [] {
                Entity sender, other, receiver(one_job()), neighbour(one_job());
                uct_ep_h ep = greet(sender, receiver);

                ASSERT_EQ(sender.try_send(ep, pattern(777, 1)), UCS_OK);
                ASSERT_TRUE(sender.progress_until(
                        [&] { return requests_made() == 2; }));
                ASSERT_TRUE(receiver.progress_until(
                        [&] { return connections_accepted() == 0; }));

                greet(other, neighbour);
                for (size_t count = 2; count < 1100; ++count) {
                    uct_ep_h brief = other.connect(receiver.address());

                    ASSERT_TRUE(progress_until({ &other, &receiver }, [&] {
                        return other.try_send(brief, "brief") == UCS_OK;
                    }));
                    ASSERT_EQ(flush(other, brief), UCS_OK);
                    uct_ep_destroy(brief);
                    other.progress();
                }
                keep_doing([&] { other.progress(), receiver.progress(); }, 0.1);

                greet(sender, neighbour);
                EXPECT_EQ(flush(sender, ep), UCS_ERR_ENDPOINT_TIMEOUT);
                receiver.progress();
                EXPECT_EQ(std::count(receiver.received.begin(),
                                     receiver.received.end(), pattern(777, 1)),
                          1);
            });
}

TEST(SoftRecovery, APathThatAlwaysTimesOutIsGivenUp)
{
    isolated({ { "LOSE_ACKS", "777:1000" } }, [] {
        Entity   sender, receiver(one_job());
        uct_ep_h ep = greet(sender, receiver);

        ASSERT_EQ(sender.try_send(ep, pattern(777, 1)), UCS_OK);
        EXPECT_EQ(flush(sender, ep), UCS_ERR_ENDPOINT_TIMEOUT);
        EXPECT_EQ(requests_made(), 3U);
    });
}

// The message that times out is left out of the replay, which then succeeds.
TEST(SoftRecovery, TimeoutsThatWereSurvivedDoNotAddUp)
{
    isolated({ { "LOSE_ACKS", "777:4" } }, [] {
        Entity    sender(Settings{ { "RCACHE", "n" } }), receiver(one_job());
        uct_ep_h  ep = greet(sender, receiver);
        Region    source(sender, pattern(777, 1)), read(receiver, "unharmed");
        uct_iov_t iov = source.iov(0, 777);
        std::deque<Entity> others;

        for (int round = 0; round < 4; ++round) {
            Entity     &other  = others.emplace_back(one_job());
            uct_ep_h    doomed = greet(sender, other);
            Completion  sent, comp;
            std::string got;

            ASSERT_EQ(uct_ep_am_zcopy(doomed, Entity::AM_ID, nullptr, 0, &iov,
                                      1, 0, &sent),
                      UCS_INPROGRESS);
            ASSERT_EQ(uct_ep_get_bcopy(ep, unpack_string, &got, 8,
                                       read.address(), read.rkey, &comp),
                      UCS_INPROGRESS);
            uct_ep_destroy(doomed);
            ASSERT_EQ(comp.wait(sender, UCS_INPROGRESS), UCS_OK) << round;
            keep_doing([&] { sender.progress(), other.progress(); }, 0.1);
        }
        EXPECT_EQ(requests_made(), 5U);
    });
}

DEVICE_TEST(SoftRecovery, MeetingTheNextOwnerOfAnSrqShowsThatAMessageWasLost)
{
    Entity sender, creator(one_job());
    auto   last = std::make_unique<Entity>(one_job());

    greet(sender, creator);
    uct_ep_h to_last = greet(sender, *last);
    last.reset();

    Entity next(one_job());
    ASSERT_EQ(Entity::try_short(to_last, "a stale message"), UCS_OK);
    greet(sender, next);
    EXPECT_EQ(sender.failures,
              (decltype(sender.failures){
                      { to_last, UCS_ERR_CONNECTION_RESET } }));
    EXPECT_EQ(flush(sender, to_last), UCS_ERR_CONNECTION_RESET);
}

// The soft HCA gives an SRQ's number to the next process at once.
DEVICE_TEST(SoftRecovery, TheNextOwnerOfAnSrqGetsNoMessageOfTheLast)
{
    Entity sender, creator(one_job());
    auto   last = std::make_unique<Entity>(one_job());

    greet(sender, creator);
    uct_ep_h to_last = greet(sender, *last);
    last.reset();

    Entity next(one_job());
    ASSERT_EQ(Entity::try_short(to_last, "a stale message"), UCS_OK);
    uct_ep_h to_next = sender.connect(next.address());
    ASSERT_EQ(sender.send(to_next, "a fresh message"), UCS_OK);
    ASSERT_EQ(flush(sender, to_next), UCS_OK);

    keep_doing([&] { next.progress(); }, 0.02);
    EXPECT_EQ(next.received, std::vector<std::string>{ "a fresh message" });

    // Its number was taken, since no request was refused.
    EXPECT_EQ(requests_made(), 1U);
    EXPECT_EQ(sender.send(to_last, "too late"), UCS_ERR_CONNECTION_RESET);
}

// On mlx5 it gets the last one's keys too.
DEVICE_TEST(SoftRecovery, NorAPutOfTheLast)
{
    const Settings settings = one_job() + Settings{ { "RCACHE", "n" } };
    Entity         sender, creator(one_job());
    auto           last = std::make_unique<Entity>(settings);
    std::string    bytes(8, '.');
    uct_mem_h      memh;
    auto           expose = [&](const Entity &owner) {
        must_succeed(uct_md_mem_reg(owner.md, bytes.data(), bytes.size(),
                                              UCT_MD_MEM_ACCESS_ALL, &memh));
    };

    greet(sender, creator);
    uct_ep_h to_last = greet(sender, *last);
    expose(*last);
    uct_rkey_t rkey = unpack_key(sender, pack_key(*last, memh));
    uct_md_mem_dereg(last->md, memh);
    last.reset();

    // One of these has the old key, whatever else was freed after it.
    Entity                 next(settings);
    std::vector<uct_mem_h> regions;
    while (regions.size() < 16) {
        expose(next);
        regions.push_back(memh);
    }

    ASSERT_EQ(uct_ep_put_short(to_last, "stale", 5, uintptr_t(bytes.data()),
                               rkey),
              UCS_OK);
    EXPECT_NE(flush(sender, to_last), UCS_OK);
    EXPECT_EQ(bytes, "........");
    for (uct_mem_h region : regions) {
        uct_md_mem_dereg(next.md, region);
    }
}

// The dead node's QP goes unanswered for minutes.
DEVICE_TEST(SoftRecovery, ANodeThatIsDownLeavesBounceBuffersForTheOthers)
{
    Receiver down(
            Variables{ { "NODE", "1" }, { "CM_PACKETS", "lose:dreq:1-100" } }),
            healthy(Variables{ { "NODE", "2" } });
    Entity   sender(Settings{
            { "TIMEOUT", "60s" }, { "LINGER", "0s" }, { "TX_BUFS", "32" } });
    uct_ep_h to_down    = greet(sender, down.address),
             to_healthy = greet(sender, healthy.address);
    std::string bytes   = pattern(1000, 1);

    down.kill();
    keep_doing(
            [&] {
                uct_ep_put_bcopy(to_down, pack_string, &bytes, 8, 12345);
                sender.progress();
            },
            0.1);

    for (uint32_t number = 0; number < 100; ++number) {
        ASSERT_TRUE(eventually(
                [&] {
                    sender.progress();
                    return Entity::try_bcopy(
                                   to_healthy,
                                   numbered(0, number, STREAM_MAX_LENGTH)) ==
                           UCS_OK;
                },
                10));
    }
    EXPECT_TRUE(sender.failures.empty());
}

// UCP sends no keepalive until that request is answered.
DEVICE_TEST(SoftRecovery, APeerThatDiesBeforeItAnswersUcpsWireUpIsFoundOut)
{
    Receiver    victim;
    Entity      sender;
    uct_ep_h    ep      = greet(sender, victim.address);
    std::string request = "\1\1 is a request in peer error mode";

    victim.stop();
    ASSERT_TRUE(sender.progress_until([&] {
        return uct_ep_am_bcopy(ep, 1, pack_string, &request,
                               UCT_SEND_FLAG_SIGNALED) > 0;
    }));
    ASSERT_EQ(flush(sender, ep), UCS_OK);
    victim.kill();
    EXPECT_TRUE(sleep_until(sender, [&] { return !sender.failures.empty(); }));
}

TEST(SoftRecovery, AStoppedProcessHoldsUpOnlyWhatIsSentToIt)
{
    for (bool is_first : { true, false }) {
        isolated({}, [&] {
            Receiver stopped, running;
            Entity   sender;
            uct_ep_h to_stopped = sender.connect(stopped.address);

            stopped.stop();
            if (!is_first) {
                greet(sender, running.address, 0);
            }
            keep_doing(
                    [&] {
                        sender.progress();
                        ASSERT_EQ(sender.try_send(to_stopped, "refused"),
                                  UCS_ERR_NO_RESOURCE);
                    },
                    0.1);

            greet(sender, running.address, 1);
            stopped.resume();
            ASSERT_EQ(
                    sender.send(to_stopped, numbered(0, 0, STREAM_MAX_LENGTH)),
                    UCS_OK);
            EXPECT_TRUE(sender.progress_until(
                    [&] { return stopped.count() == 1; }));
            EXPECT_EQ(requests_made(), is_first ? 2U : 1U);
        });
    }
}

DEVICE_TEST(SoftRecovery, TheBacklogOfAStoppedPeerKeepsNoBounceBuffer)
{
    Receiver running, victim, stopped;
    Entity   sender(Settings{ { "TX_BUFS", "8" } });
    uct_ep_h to_running = greet(sender, running.address),
             to_victim  = greet(sender, victim.address),
             to_stopped = greet(sender, stopped.address);
    Completion flushed;

    victim.kill();
    stopped.stop();
    send_to_the_dead(sender, to_victim);
    for (uint32_t number = 0; number < 5; ++number) {
        ASSERT_EQ(Entity::try_bcopy(to_stopped,
                                    numbered(0, number, STREAM_MAX_LENGTH)),
                  UCS_OK);
    }
    ASSERT_EQ(uct_ep_flush(to_stopped, 0, &flushed), UCS_INPROGRESS);
    ASSERT_TRUE(
            sender.progress_until([&] { return !sender.failures.empty(); }));

    ASSERT_EQ(sender.send(to_running, numbered(0, 0, STREAM_MAX_LENGTH)),
              UCS_OK);
    ASSERT_EQ(flush(sender, to_running), UCS_OK);
    for (uint32_t number = 1; number < 5; ++number) {
        ASSERT_TRUE((number > 1) || sender.progress_until([&] {
            return running.count() == 2;
        }));
        ASSERT_EQ(Entity::try_bcopy(to_running,
                                    numbered(0, number, STREAM_MAX_LENGTH)),
                  UCS_OK);
    }
    EXPECT_EQ(flushed.count, 1);
    EXPECT_EQ(uct_iface_flush(sender.iface, 0, nullptr), UCS_INPROGRESS);

    stopped.resume();
    EXPECT_EQ(flushed.wait(sender, UCS_INPROGRESS), UCS_OK);
    EXPECT_TRUE(eventually([&] { return stopped.count() == 6; }));
}

// What follows the zero-copy message on that endpoint might have announced it.
TEST(SoftRecovery,
     AnEndpointThatIsDestroyedMeanwhileKeepsItsMemoryOutOfTheReplay)
{
    isolated({ { "LOSE_ACKS", "777:1" } }, [] {
        Entity   sender(Settings{ { "RCACHE", "n" } }), receiver(one_job());
        uct_ep_h ep       = greet(sender, receiver),
                 doomed   = sender.connect(receiver.address());
        auto       source = std::make_unique<Region>(sender, pattern(777, 1));
        uct_iov_t  iov    = source->iov(0, 777);
        Completion comp;

        ASSERT_EQ(uct_ep_am_zcopy(doomed, Entity::AM_ID, nullptr, 0, &iov, 1, 0,
                                  &comp),
                  UCS_INPROGRESS);
        ASSERT_EQ(sender.try_send(doomed, "left out too"), UCS_OK);
        ASSERT_EQ(sender.try_send(ep, "another endpoint's"), UCS_OK);
        uct_ep_destroy(doomed);
        source.reset();
        EXPECT_EQ(comp.status, UCS_ERR_CANCELED);

        ASSERT_EQ(flush(sender, ep), UCS_OK);
        keep_doing([&] { receiver.progress(); }, 0.02);
        EXPECT_TRUE(receiver.received ==
                    std::vector<std::string>(
                            { pattern(777, 1), "another endpoint's" }));
    });
}

TEST(SoftRecovery, AReplayIsAFallbackInTheReport)
{
    isolated({ { "LOSE_ACKS", "777:1" } }, [] {
        auto   sender = std::make_unique<Entity>(Settings{ { "REPORT", "y" } });
        Entity receiver(one_job());
        uct_ep_h ep = greet(*sender, receiver);

        ASSERT_EQ(sender->try_send(ep, pattern(777, 1)), UCS_OK);
        ASSERT_EQ(flush(*sender, ep), UCS_OK);
        EXPECT_TRUE(contains(report_of(sender), " fallbacks=1 "));
    });
}

DEVICE_TEST(SoftRecovery, ASleeperIsWokenForEveryStepOfIt)
{
    Receiver neighbour, victim;
    Entity   sender;
    uct_ep_h to_neighbour = greet(sender, neighbour.address),
             to_victim    = greet(sender, victim.address);
    Completion flushed;

    victim.kill();
    usleep(20000);
    send_to_the_dead(sender, to_victim);
    ASSERT_EQ(sender.try_send(to_neighbour, numbered(0, 0, STREAM_MAX_LENGTH)),
              UCS_OK);
    ASSERT_EQ(uct_ep_flush(to_neighbour, 0, &flushed), UCS_INPROGRESS);
    EXPECT_TRUE(sleep_until(sender, [&] { return flushed.count == 0; }));
    EXPECT_EQ(flushed.status, UCS_OK);
}

DEVICE_TEST(SoftRecovery, AChildOfForkIsToldWhyItCannotOpenAnInterface)
{
    Entity parent;

    EXPECT_TRUE(Child([](Channel &) {
                    EXPECT_EQ(Entity().status, UCS_ERR_UNSUPPORTED);
                    EXPECT_TRUE(Log::take("in a child of fork()"));
                }).succeeded());
    stream(parent, parent.connect(parent.address()), parent, 20);
}

} // namespace
