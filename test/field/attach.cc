/* SPDX-License-Identifier: BSD-3-Clause */

// Reaching a peer for the first time: through its /proc folder where that is
// allowed, and otherwise through its socket.

#include "access.h"
#include "copies.h"

#include <csignal>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

namespace {

MEMORY_TEST(Attach, AFirstSendGoesAtOnceThoughThePeerIsStopped)
{
    drop_capabilities();
    Child  receiver(idle_receiver());
    auto   address = receiver.get<Address>();
    Entity sender;

    receiver.stop();
    ASSERT_EQ(sender.try_send(sender.connect(address),
                              numbered(0, 0, STREAM_MAX_LENGTH)),
              UCS_OK);

    // With no progress call here
    receiver.resume();
    receiver.put(uint32_t(1));
    EXPECT_TRUE(receiver.succeeded());
}

// Each is made by a new domain, which has nothing mapped.
void first_accesses_go_at_once(Kind kind)
{
    drop_capabilities();
    Target   target(kind);
    Deadline deadline("first accesses");

    target.stop();
    for (const Access &access : every_access()) {
        const bool is_put = access.direction == Access::PUT;
        Initiator  from(target);
        Pages      buffer(access.length, is_put ? 'p' : '?');
        Completion comp;

        EXPECT_EQ(comp.wait(from, access.start(from.ep, buffer.bytes, from.base,
                                               from.key.rkey, comp)),
                  UCS_OK)
                << access.name();
        EXPECT_TRUE(buffer.holds_only('p')) << access.name();
    }
}

MEMORY_TEST(Attach, AFirstAccessToAllocatedMemoryGoesAtOnce)
{
    first_accesses_go_at_once(Kind::ALLOCATED);
}

COPYING_TEST(Attach, AFirstAccessToPrivateMemoryGoesAtOnce)
{
    first_accesses_go_at_once(Kind::PRIVATE);
}

MEMORY_TEST(Attach, AFirstAtomicGoesAtOnce)
{
    drop_capabilities();
    for (Kind kind : { Kind::ALLOCATED, Kind::PRIVATE }) {
        Target     target(kind);
        Initiator  from(target);
        Deadline   deadline("a first atomic");
        Completion comp;
        uint64_t   old = 1;

        target.stop();
        ucs_status_t status =
                uct_ep_atomic64_fetch(from.ep, UCT_ATOMIC_OP_ADD, 5, &old,
                                      from.base, from.key.rkey, &comp);
        if (kind == Kind::PRIVATE) {
            target.resume();
            target.tell("work");
        }
        ASSERT_EQ(comp.wait(from, status), UCS_OK);
        EXPECT_EQ(old, 0U);
        EXPECT_EQ(from.fetch_add(0, 0), 5U);
    }
}

MEMORY_TEST(Attach, AFirstPointerIsGivenThoughTheOwnerIsStopped)
{
    drop_capabilities();
    Target    target(Kind::ALLOCATED);
    Entity    entity;
    RemoteKey key(entity, target.base, target.key);
    Deadline  deadline("uct_rkey_ptr", 5);

    target.stop();
    char *pointer = key.pointer();
    ASSERT_NE(pointer, nullptr);
    *pointer = 'p';
    target.resume();
    EXPECT_TRUE(target.holds(0, "p"));
}

// The target calls no progress, so its async thread must answer.
void reach_by_socket(const Target &target)
{
    Initiator from(target);
    Deadline  deadline("attaching through the socket");

    EXPECT_EQ(from.send(from.ep, "a message"), UCS_OK);
    EXPECT_EQ(from.put(8, { "some bytes" }), UCS_OK);
    EXPECT_EQ(from.fetch_add(0, 1), 0U);
    EXPECT_NE(RemoteKey(from, target.base, target.key).pointer(), nullptr);
    EXPECT_TRUE(target.holds(8, "some bytes"));
}

MEMORY_TEST(Attach, APeerThatForbidsTracingAnswersWithNoProgressCall)
{
    drop_capabilities();
    reach_by_socket(Target(Kind::ALLOCATED, {}, forbid_tracing));
}

MEMORY_TEST_IF(Attach, APeerInAnotherPidNamespaceAnswersWithNoProgressCall,
               may_unshare(CLONE_NEWPID),
               "this system does not allow these namespaces")
{
    reach_by_socket(Target(Kind::ALLOCATED, {}, [] {
        must_unshare(CLONE_NEWPID);
        if (fork() != 0) {
            wait(nullptr);
            _exit(EXIT_SUCCESS);
        }
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }));
}

MEMORY_TEST(Attach, AStoppedPeerThatForbidsTracingHoldsUpNoCall)
{
    drop_capabilities();
    Target   target(Kind::ALLOCATED, {}, forbid_tracing);
    Deadline deadline("calls to a stopped peer");
    uint64_t word;

    target.stop();
    Initiator from(target);
    keep_doing(
            [&] {
                from.progress();
                ASSERT_EQ(from.try_send(from.ep, "patience"),
                          UCS_ERR_NO_RESOURCE);
                ASSERT_EQ(uct_ep_get_short(from.ep, &word, sizeof(word),
                                           from.base, from.key.rkey),
                          UCS_ERR_NO_RESOURCE);
            },
            0.2);

    target.resume();
    target.tell("work");
    EXPECT_EQ(from.send(from.ep, "at last!"), UCS_OK);
    EXPECT_EQ(from.get(0, { 8 }), std::string(8, '\0'));
}

MEMORY_TEST(SlowAttach, APointerIsAwaitedForTenSecondsAndCanBeAskedForAgain)
{
    drop_capabilities();
    Target    target(Kind::ALLOCATED, {}, forbid_tracing);
    Entity    entity;
    RemoteKey key(entity, target.base, target.key);
    Deadline  deadline("uct_rkey_ptr", 15);

    target.stop();
    EXPECT_GT(seconds_taken([&] { EXPECT_EQ(key.pointer(), nullptr); }), 9);
    Log::take_all();

    target.resume();
    EXPECT_NE(key.pointer(), nullptr);
}

// Root could open the segments through /proc.
MEMORY_TEST_IF(Attach, RootMapsNothingOfAnotherUser, getuid() == 0,
               "only root can become another user")
{
    Target    target(Kind::ALLOCATED, {}, [] {
        ASSERT_EQ(setuid(65534), 0);
        prctl(PR_SET_DUMPABLE, 1);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    });
    Entity    entity;
    size_t    own_bytes = mapped_bytes();
    RemoteKey key(entity, target.base, target.key);

    EXPECT_FALSE(entity.can_reach(target.address));
    EXPECT_EQ(key.pointer(), nullptr);
    EXPECT_EQ(entity.send(entity.connect(target.address), "from root"),
              UCS_ERR_REJECTED);
    EXPECT_TRUE(Log::take("another user"));
    EXPECT_EQ(mapped_bytes(), own_bytes);
}

} // namespace
