/* SPDX-License-Identifier: BSD-3-Clause */

// Strided puts and gets on private memory, which go in bursts.

#include "common/target.h"

#include <cstring>

namespace {

using Burst = UctTest;

void copy_out(void *dest, const void *data, size_t length)
{
    memcpy(dest, data, length);
}

// Every other block of the start of a target's memory
struct Strided {
    Strided(const Initiator &initiator, size_t block_size, size_t blocks) :
        from(initiator), size(block_size), count(blocks),
        bytes(pattern(size * count, size)), got(bytes.size(), '?'), comps(count)
    {
    }

    ucs_status_t put(size_t block) const
    {
        return uct_ep_put_short(from.ep, &bytes[block * size], size,
                                address(block), from.key.rkey);
    }

    // UCP makes the longer ones zero-copy.
    ucs_status_t get(size_t block)
    {
        uct_iov_t iov = { &got[block * size], size, nullptr, 0, 1 };

        return (size < from.attr.cap.get.min_zcopy) ?
                       uct_ep_get_bcopy(from.ep, copy_out, iov.buffer, size,
                                        address(block), from.key.rkey,
                                        &comps[block]) :
                       uct_ep_get_zcopy(from.ep, &iov, 1, address(block),
                                        from.key.rkey, &comps[block]);
    }

    void put_all() const
    {
        for (size_t i = 0; i < count; ++i) {
            ucs_status_t status = put(i);

            must_succeed((status == UCS_ERR_NO_RESOURCE) ?
                                 retry(from, [&] { return put(i); }) :
                                 status);
        }
    }

    // Returns the blocks that did not complete within their call.
    std::vector<size_t> get_all()
    {
        std::vector<size_t> later;

        later.reserve(count);
        for (size_t i = 0; i < count; ++i) {
            ucs_status_t status = get(i);

            if (status == UCS_ERR_NO_RESOURCE) {
                status = retry(from, [&] { return get(i); });
            }
            if (status == UCS_INPROGRESS) {
                later.push_back(i);
            } else {
                must_succeed(status);
            }
        }
        return later;
    }

    uint64_t address(size_t block) const
    {
        return from.base + (2 * block * size);
    }

    std::string at_target() const
    {
        std::string spread;

        for (size_t i = 0; i < count; ++i) {
            spread += bytes.substr(i * size, size) + std::string(size, '\0');
        }
        return spread;
    }

    const Initiator        &from;
    size_t                  size, count;
    std::string             bytes, got;
    std::vector<Completion> comps;
};

bool is_in_flight(const Initiator &from)
{
    return uct_ep_flush(from.ep, 0, nullptr) == UCS_ERR_NO_RESOURCE;
}

// An interruption breaks a run of blocks, so it may take several tries.
bool leave_puts_in_flight(const Strided &strided)
{
    return eventually([&] {
        strided.put_all();
        return is_in_flight(strided.from);
    });
}

void put_and_get(const Target &target, const Settings &settings, size_t size)
{
    Initiator from(target, settings);
    Strided   strided(from, size, std::min<size_t>(5000, (4 << 20) / size));

    strided.put_all();
    ASSERT_EQ(flush(from, from.ep), UCS_OK);
    EXPECT_TRUE(target.holds(0, strided.at_target())) << size;

    for (size_t block : strided.get_all()) {
        ASSERT_EQ(strided.comps[block].wait(from, UCS_INPROGRESS), UCS_OK);
    }
    EXPECT_TRUE(strided.got == strided.bytes) << size;
}

TEST_F(Burst, EveryBlockArrivesWhoeverCopiesIt)
{
    for (size_t size : { 1, 8, 13, 256, 4096, 16384, 16385 }) {
        Target resting(Kind::PRIVATE), working(Kind::PRIVATE),
                needed(Kind::PRIVATE);

        put_and_get(resting, {}, size);
        working.tell("work");
        put_and_get(working, {}, size);
        working.tell("rest");
        needed.tell("work");
        put_and_get(needed, { { "SHM_COPY", "ring" } }, size);
    }
}

TEST_F(Burst, TheTargetServesItWithNoFurtherCallOfOurs)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target);
    Strided   strided(from, 8, 500);

    ASSERT_TRUE(leave_puts_in_flight(strided));
    target.tell("work");
    EXPECT_TRUE(
            eventually([&] { return target.holds(0, strided.at_target()); }));
    EXPECT_GT(target.busy_calls(), 0U);
}

TEST_F(Burst, PutsThatReturnedOutliveTheirEndpoint)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target);
    Strided   strided(from, 8, 500);

    ASSERT_TRUE(leave_puts_in_flight(strided));
    uct_ep_destroy(from.ep);
    target.tell("work");
    EXPECT_TRUE(
            eventually([&] { return target.holds(0, strided.at_target()); }));
}

TEST_F(Burst, OtherPutsAreMadeWithinTheirCall)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target), alone(target, { { "SHM_COPY", "alone" } });
    Strided   strided(from, 8, 500);

    for (size_t i = 0; i < 1000; ++i) {
        ASSERT_EQ(strided.put(i % 8), UCS_OK);
        ASSERT_FALSE(is_in_flight(from));
    }
    Strided(alone, 8, 500).put_all();
    EXPECT_FALSE(is_in_flight(alone));
}

TEST_F(Burst, NothingOvertakesItAndNoBlockLeavesItsKey)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target);
    Strided   strided(from, 8, 500);

    ASSERT_TRUE(leave_puts_in_flight(strided));
    EXPECT_EQ(from.try_send(from.ep, "later"), UCS_ERR_NO_RESOURCE);
    EXPECT_EQ(uct_ep_put_short(from.ep, "8 bytes", 8,
                               from.base + Target::SIZE - 7, from.key.rkey),
              UCS_ERR_INVALID_ADDR);
    EXPECT_TRUE(Log::take("outside the remote key"));
    EXPECT_TRUE(from.get(0, { 8000 }) == strided.at_target());
}

TEST_F(Burst, CanceledGetsCompleteAndWriteNothing)
{
    Target              target(Kind::PRIVATE);
    Initiator           from(target);
    Strided             strided(from, 8, 500);
    std::vector<size_t> later;

    ASSERT_TRUE(eventually([&] {
        strided.got.assign(strided.got.size(), '?');
        return !(later = strided.get_all()).empty();
    }));
    ASSERT_EQ(uct_ep_flush(from.ep, UCT_FLUSH_FLAG_CANCEL, nullptr), UCS_OK);
    target.tell("work");
    EXPECT_EQ(from.fetch_add(0, 0), 0U);

    for (size_t block : later) {
        EXPECT_EQ(strided.comps[block].count, 0);
        EXPECT_EQ(strided.comps[block].status, UCS_ERR_CANCELED);
        EXPECT_EQ(strided.got.substr(block * 8, 8), "????????");
    }
}

TEST_F(Burst, TheTargetFinishesWhatTheKernelRefuses)
{
    EXPECT_TRUE(Child([](Channel &) {
                    Target    target(Kind::PRIVATE);
                    Initiator from(target);
                    Strided   strided(from, 8, 500);

                    ASSERT_TRUE(leave_puts_in_flight(strided));
                    deny_copies();
                    Log::listen_to(UCS_LOG_LEVEL_DIAG);
                    ASSERT_TRUE(progress_until({ &from }, [] {
                        return bool(Log::take("cannot copy across processes"));
                    }));
                    target.tell("work");
                    EXPECT_EQ(flush(from, from.ep), UCS_OK);
                    EXPECT_TRUE(target.holds(0, strided.at_target()));
                }).succeeded());
}

TEST_F(Burst, ATargetThatDiesFailsItsGets)
{
    Target              target(Kind::PRIVATE);
    Initiator           from(target);
    Strided             strided(from, 8, 500);
    std::vector<size_t> later;

    ASSERT_TRUE(
            eventually([&] { return !(later = strided.get_all()).empty(); }));
    target.kill();
    EXPECT_TRUE(sleep_until(from, [&] { return !from.failures.empty(); }));
    for (size_t block : later) {
        EXPECT_EQ(strided.comps[block].count, 0);
        EXPECT_EQ(strided.comps[block].status, UCS_ERR_CONNECTION_RESET);
    }
}

} // namespace
