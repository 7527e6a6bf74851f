/* SPDX-License-Identifier: BSD-3-Clause */

// How much one call copies, counted in the bytes that have arrived.

#include "access.h"
#include "copies.h"

#include <cstring>
#include <deque>
#include <poll.h>

namespace {

constexpr size_t MOST_OF_ONE_TRANSFER = 4 * MIB;

// The limit is 16 MiB, and the transfer that reaches it may finish its step.
constexpr size_t MOST_IN_ONE_PROGRESS = (16 * MIB) + MOST_OF_ONE_TRANSFER;

// For what a target that is at work moves between two counts
constexpr size_t IN_TRANSIT = 256 << 10;

// Of a destination that was zeroed. It looks at one byte in 4096.
uint64_t count_arrived(char *bytes, uint64_t length)
{
    uint64_t total = 0;

    for (size_t at = 4095; at < length; at += 4096) {
        total += (static_cast<volatile char *>(bytes)[at] != 0) ? 4096 : 0;
    }
    return total;
}

uint64_t fill_target(char *bytes, uint64_t byte)
{
    memset(bytes, int(byte), Target::SIZE);
    return 0;
}

// Keeps the most that arrived during any one call
class Meter {
public:
    explicit Meter(std::function<size_t()> counter) : count(std::move(counter))
    {
    }

    void after_call()
    {
        size_t before = std::exchange(arrived, count());

        most = std::max(most, arrived - before);
    }

    size_t arrived = 0, most = 0;

private:
    std::function<size_t()> count;
};

void meter_one_transfer(Kind kind, const std::string &way,
                        Access::Direction direction)
{
    const Access access = { direction, Access::ZCOPY, Target::SIZE };
    const bool   is_put = direction == Access::PUT;
    SCOPED_TRACE(access.name() + ", " + way);
    Target     target(kind);
    Initiator  from(target, { { "SHM_COPY", way } });
    Pages      buffer(Target::SIZE, is_put ? 'x' : '\0');
    Deadline   deadline(access.name(), 30);
    Completion comp;
    Meter      meter([&] {
        return is_put ? target.run(count_arrived, Target::SIZE) :
                             count_arrived(buffer.bytes, Target::SIZE);
    });

    target.run(fill_target, is_put ? '\0' : 'x');
    target.tell(((kind == Kind::PRIVATE) && (way == "ring")) ? "work" : "rest");
    ucs_status_t status = retry(from, [&] {
        return access.start(from.ep, buffer.bytes, from.base, from.key.rkey,
                            comp);
    });

    for (meter.after_call(); (status == UCS_INPROGRESS) && (comp.count > 0);
         meter.after_call()) {
        from.progress();
    }
    EXPECT_EQ(comp.wait(from, status), UCS_OK);
    EXPECT_EQ(meter.arrived, Target::SIZE / 4096 * 4096);
    EXPECT_LE(meter.most, MOST_OF_ONE_TRANSFER + IN_TRANSIT);
}

void meter_each_way(Kind kind)
{
    for (const char *way : { "auto", "alone", "shared", "ring" }) {
        meter_one_transfer(kind, way, Access::GET);
        meter_one_transfer(kind, way, Access::PUT);
    }
}

COPYING_TEST(BoundedWork, NoCallCopiesMuchOfATransferOfPrivateMemory)
{
    meter_each_way(Kind::PRIVATE);
}

MEMORY_TEST(BoundedWork, NoCallCopiesMuchOfATransferOfAllocatedMemory)
{
    meter_each_way(Kind::ALLOCATED);
}

// Gets on one interface, which wait in the pending queue if they are refused
class ManyGets : public Entity {
public:
    void add(uct_ep_h ep, const RemoteKey &key, size_t length)
    {
        char       *buffer = buffers.emplace_back(length, '\0').bytes;
        Completion &comp   = comps.emplace_back();
        auto        start  = [=, &key, &comp] {
            ucs_status_t result =
                    Access{ Access::GET, Access::ZCOPY, length }.start(
                                    ep, buffer, key.address, key.rkey, comp);

            comp.count -= result == UCS_OK;
            return (result == UCS_INPROGRESS) ? UCS_OK : result;
        };

        while ((start() == UCS_ERR_NO_RESOURCE) &&
               (uct_ep_pending_add(ep, &requests.emplace_back(start), 0) ==
                UCS_ERR_BUSY)) {
        }
    }

    // Returns the most that one progress call copied.
    size_t finish() const
    {
        Meter meter([&] {
            size_t total = 0;

            for (const Pages &buffer : buffers) {
                total += count_arrived(buffer.bytes, buffer.size);
            }
            return total;
        });

        meter.after_call();
        meter.most = 0;
        for (const Completion &comp : comps) {
            while (comp.count > 0) {
                progress();
                meter.after_call();
            }
            EXPECT_EQ(comp.status, UCS_OK);
        }
        for (const Pages &buffer : buffers) {
            EXPECT_TRUE(buffer.holds_only('x'));
        }
        return meter.most;
    }

private:
    std::deque<Pages>      buffers;
    std::deque<Completion> comps;
    std::deque<Pending>    requests;
};

// The first get from each target is too long for one call, and the others,
// which are not, queue behind it.
void meter_many_transfers(size_t num_targets, size_t num_queued)
{
    std::list<Target> targets;

    while (targets.size() < num_targets) {
        targets.emplace_back((targets.size() % 2) ? Kind::ALLOCATED :
                                                    Kind::PRIVATE)
                .run(fill_target, 'x');
    }

    ManyGets             gets;
    std::list<RemoteKey> keys;
    Deadline             deadline("many gets", 30);

    for (const Target &target : targets) {
        uct_ep_h         ep  = gets.connect(target.address);
        const RemoteKey &key = keys.emplace_back(gets, target.base, target.key);

        gets.add(ep, key, Target::SIZE);
        for (size_t i = 0; i < num_queued; ++i) {
            gets.add(ep, key, 3 * MIB);
        }
    }
    EXPECT_LE(gets.finish(), MOST_IN_ONE_PROGRESS);
}

COPYING_TEST(BoundedWork, NoProgressCallCopiesMuchFromManyPeers)
{
    meter_many_transfers(10, 0);
}

COPYING_TEST(BoundedWork, NoProgressCallCopiesMuchOfALongQueue)
{
    meter_many_transfers(2, 12);
}

// No peer will send an event. There are so many transfers that a timer's
// wake-ups would not finish them in time.
COPYING_TEST(BoundedWork, ASleeperIsNotLeftWithATransferHalfDone)
{
    const Access access = { Access::GET, Access::ZCOPY, Target::SIZE };
    Pages        buffer(Target::SIZE, '?');

    for (Kind kind : { Kind::PRIVATE, Kind::ALLOCATED }) {
        Target    target(kind);
        Initiator from(target);
        Deadline  deadline("gets with sleeps between the calls");
        pollfd    event = { -1, POLLIN, 0 };

        must_succeed(uct_iface_event_fd_get(from.iface, &event.fd));
        for (int i = 0; i < 60; ++i) {
            Completion   comp;
            ucs_status_t status = retry(from, [&] {
                return access.start(from.ep, buffer.bytes, from.base,
                                    from.key.rkey, comp);
            });

            while ((status == UCS_INPROGRESS) && (comp.count > 0)) {
                if (uct_iface_event_arm(from.iface,
                                        UCT_EVENT_SEND_COMP | UCT_EVENT_RECV) ==
                    UCS_OK) {
                    poll(&event, 1, -1);
                }
                from.progress();
            }
            ASSERT_EQ(comp.wait(from, status), UCS_OK);
        }
    }
}

} // namespace
