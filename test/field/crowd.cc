/* SPDX-License-Identifier: BSD-3-Clause */

// Nobody waits for a third process, whatever that leaves in flight.

#include "access.h"
#include "copies.h"

#include <sched.h>

namespace {

// More than a queue has FIFOs
constexpr unsigned CROWD = 44;

using Start = std::function<void(const Initiator &)>;

enum class Fate {
    COMPUTES,
    STOPS,
    DIES
};

void post_atomic(const Initiator &from)
{
    must_succeed(retry(from, [&] {
        return uct_ep_atomic64_post(from.ep, UCT_ATOMIC_OP_ADD, 1, from.base,
                                    from.key.rkey);
    }));
}

// Neither is waited for, so what they use is never freed.
Start begin(Access::Direction direction)
{
    return [=](const Initiator &from) {
        const Access access = { direction, Access::ZCOPY, MIB };
        auto        *buffer = new Pages(MIB, '\0');
        auto        *comp   = new Completion;

        EXPECT_GE(retry(from,
                        [&] {
                            return access.start(from.ep, buffer->bytes,
                                                from.base + MIB, from.key.rkey,
                                                *comp);
                        }),
                  UCS_OK);
    };
}

// Returns the target's first word, once one more client has been served.
uint64_t serve_one_more(const Start &start, const Settings &settings, Fate fate,
                        int namespaces = 0)
{
    Target            target(Kind::PRIVATE);
    std::list<Child>  crowd;
    const std::string bytes = pattern(MIB, 1);

    target.tell("work");
    while (crowd.size() < CROWD) {
        crowd.emplace_back([&](Channel &parent) {
            auto client = [&](Channel &) {
                Initiator from(target, settings);

                start(from);
                parent.send();
                parent.receive();
            };

            if (namespaces == 0) {
                return client(parent);
            }
            must_unshare(namespaces);
            Child(client).succeeded();
        });
        crowd.back().receive();
        if (fate == Fate::STOPS) {
            crowd.back().stop();
        } else if (fate == Fate::DIES) {
            crowd.back().kill();
        }
    }

    Deadline  deadline("one more client");
    Initiator from(target, settings);

    EXPECT_EQ(from.put(4 * MIB, { bytes }), UCS_OK);
    EXPECT_TRUE(from.get(4 * MIB, { MIB }) == bytes);
    return from.fetch_add(0, 0);
}

const Settings SERVED = { { "SHM_COPY", "ring" } };

MEMORY_TEST(Crowd, PostedAtomicsHoldUpNobodyAndAllCount)
{
    for (Fate fate : { Fate::COMPUTES, Fate::STOPS, Fate::DIES }) {
        EXPECT_EQ(serve_one_more(post_atomic, {}, fate), CROWD);
    }
}

MEMORY_TEST(Crowd, UnfinishedGetsHoldUpNobody)
{
    serve_one_more(begin(Access::GET), {}, Fate::COMPUTES);
    for (Fate fate : { Fate::COMPUTES, Fate::STOPS, Fate::DIES }) {
        serve_one_more(begin(Access::GET), SERVED, fate);
    }
}

MEMORY_TEST(Crowd, UnfinishedPutsHoldUpNobody)
{
    serve_one_more(begin(Access::PUT), {}, Fate::STOPS);
    serve_one_more(begin(Access::PUT), SERVED, Fate::STOPS);
}

MEMORY_TEST_IF(Crowd, NorDoThoseOfClientsInTheirOwnNamespaces,
               may_unshare(CLONE_NEWPID),
               "this system does not allow PID namespaces")
{
    EXPECT_EQ(serve_one_more(post_atomic, {}, Fate::COMPUTES, CLONE_NEWPID),
              CROWD);
    serve_one_more(begin(Access::GET), {}, Fate::COMPUTES, CLONE_NEWPID);
}

MEMORY_TEST(Crowd, TargetsThatAreAwayDoNotHoldUpAnAccessToAnother)
{
    std::list<Target> targets;

    while (targets.size() <= CROWD) {
        targets.emplace_back(Kind::PRIVATE);
    }

    const Access          access = { Access::GET, Access::ZCOPY, MIB };
    Pages                 buffer(MIB, '?');
    std::list<Completion> comps;
    Entity                entity(SERVED);
    std::list<RemoteKey>  keys;
    Deadline              deadline("a get from the last target");

    for (const Target &target : targets) {
        uct_ep_h         ep = entity.connect(target.address);
        const RemoteKey &key =
                keys.emplace_back(entity, target.base, target.key);

        comps.emplace_back();
        ASSERT_EQ(retry(entity,
                        [&] {
                            return access.start(ep, buffer.bytes, key.address,
                                                key.rkey, comps.back());
                        }),
                  UCS_INPROGRESS);
    }

    targets.back().tell("work");
    EXPECT_EQ(comps.back().wait(entity, UCS_INPROGRESS), UCS_OK);
    EXPECT_TRUE(buffer.holds_only('\0'));
}

// It stops within its own copy of the puts that it is taking back, which a
// message follows.
void stop_inside_gate(const Channel &parent)
{
    Entity    entity;
    uct_ep_h  ep = entity.connect(parent.get<Address>());
    RemoteKey key(entity, parent);
    bool      is_made = true;
    char      fill    = 0;

    // A put that does not follow another closely enough is made in its call.
    watch_copies([&](Moment) { is_made = true; });
    while (is_made) {
        const std::string block(100, fill = char(1 + (fill % 100)));

        for (size_t offset : { 0, 1000 }) {
            is_made = false;
            must_succeed(uct_ep_put_short(ep, block.data(), 100,
                                          key.address + offset, key.rkey));
        }
    }
    parent.put(fill);
    must_succeed(entity.send(ep, "after the puts"));
    stop_before_next_copy();
    flush(entity, ep);
}

COPYING_TEST(Crowd,
             AClientThatHaltsAsItTakesPutsBackHoldsUpNobodyAndLosesNothing)
{
    Child    client(stop_inside_gate);
    Entity   server, other;
    Region   region(server, std::string(1100, '\0'));
    Deadline deadline("messages around a halted client");

    client.put(server.address());
    client.put(region.address());
    client.send(pack_key(server, region.memh));
    const auto fill = client.get<char>();
    client.wait_until_stopped();

    must_succeed(other.send(other.connect(server.address()), "from another"));
    ASSERT_TRUE(sleep_until(server, [&] { return !server.received.empty(); }));
    keep_doing([&] { server.progress(); }, 0.2);
    EXPECT_EQ(server.received, std::vector<std::string>{ "from another" });

    client.kill();
    ASSERT_TRUE(
            sleep_until(server, [&] { return server.received.size() == 2; }));
    EXPECT_EQ(region.bytes.substr(1000), std::string(100, fill));
}

} // namespace
