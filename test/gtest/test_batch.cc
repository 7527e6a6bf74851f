/* SPDX-License-Identifier: BSD-3-Clause */

// Puts and gets on private memory that follow each other closely.

#include "common/target.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <random>

namespace {

using Batch = UctTest;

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
    return uct_iface_flush(from.iface, 0, nullptr) == UCS_INPROGRESS;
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

TEST_F(Batch, EveryBlockArrivesWhoeverCopiesIt)
{
    for (size_t size : { 1, 8, 13, 256, 4096, 8193, 32768 }) {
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

TEST_F(Batch, TheTargetServesItWithNoFurtherCallOfOurs)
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

TEST_F(Batch, PutsThatReturnedOutliveTheirEndpoint)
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

TEST_F(Batch, AnIsolatedPutIsMadeWithinItsCall)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target), alone(target, { { "SHM_COPY", "alone" } });
    Strided   strided(from, 8, 500);

    for (size_t i = 0; i < 300; ++i) {
        ASSERT_EQ(strided.put(i), UCS_OK);
        ASSERT_FALSE(is_in_flight(from));
        if (i % 3 == 0) {
            usleep(1);
        } else {
            must_succeed((i % 3 == 1) ? uct_ep_fence(from.ep, 0) :
                                        uct_ep_flush(from.ep, 0, nullptr));
        }
    }
    Strided(alone, 8, 500).put_all();
    EXPECT_FALSE(is_in_flight(alone));
}

TEST_F(Batch, NothingOvertakesItAndNoBlockLeavesItsKey)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target);
    Strided   strided(from, 8, 500);

    ASSERT_TRUE(leave_puts_in_flight(strided));
    EXPECT_EQ(uct_ep_put_short(from.ep, "8 bytes", 8,
                               from.base + Target::SIZE - 7, from.key.rkey),
              UCS_ERR_INVALID_ADDR);
    EXPECT_TRUE(Log::take("outside the remote key"));
    EXPECT_TRUE(from.get(0, { 8000 }) == strided.at_target());
}

// Each message gives the number of blocks that were put before it.
void check_order(const Channel &parent)
{
    Entity entity;
    Region region(entity, std::string(8000, '\0'));
    size_t last = 0;

    entity.handler = [&](char *data, size_t length, unsigned) {
        last = std::stoul(std::string(data, length));
        EXPECT_EQ(region.bytes.substr(0, last * 8).find('\0'),
                  std::string::npos);
        return UCS_OK;
    };
    parent.put(entity.address());
    parent.put(region.address());
    parent.send(pack_key(entity, region.memh));
    parent.receive();
    EXPECT_TRUE(entity.progress_until([&] { return last == 48; }));
}

TEST_F(Batch, ASendWaitsForNoWriteAndIsDeliveredAfterIt)
{
    for (const char *setting : { "auto", "ring" }) {
        Child      target(check_order);
        Entity     entity(Settings{ { "SHM_COPY", setting } });
        uct_ep_h   ep   = entity.connect(target.get<Address>());
        auto       base = target.get<uint64_t>();
        uct_rkey_t rkey = unpack_key(entity, target.receive());

        must_succeed(entity.send(ep, "00000000"));
        for (size_t i = 0; i < 48; ++i) {
            ASSERT_EQ(((i > 24) && (i % 5 == 0)) ?
                              uct_ep_atomic64_post(ep, UCT_ATOMIC_OP_OR,
                                                   UINT64_MAX, base + (i * 8),
                                                   rkey) :
                              uct_ep_put_short(ep, "8 bytes.", 8,
                                               base + (i * 8), rkey),
                      UCS_OK)
                    << i;
            if (i % 8 == 7) {
                ASSERT_EQ(
                        entity.try_send(ep, "0000000" + std::to_string(i + 1)),
                        UCS_OK);
            }
        }
        target.send();
        EXPECT_TRUE(target.succeeded());
    }
}

TEST_F(Batch, PutsThatAreTakenBackLeaveTheQueueItsRoom)
{
    Target    target(Kind::PRIVATE);
    Initiator from(target);

    for (size_t size : { 8, 300, 4096 }) {
        Strided(from, size, 1000).put_all();
        ASSERT_EQ(flush(from, from.ep), UCS_OK);
    }
    for (int i = 0; i < 64; ++i) {
        ASSERT_EQ(from.try_send(from.ep, std::string(8000, 'm')), UCS_OK) << i;
    }
}

// Random accesses that overlap, of which each get must see all earlier puts and
// no later one
void mix_accesses(const Target &target, const Settings &settings, bool toggles)
{
    struct Get {
        std::string wanted, got;
        Completion  comp;
    };

    Initiator       from(target, settings);
    std::string     model = from.get(0, { 200000 });
    const auto      noise = pattern(200000, 1);
    std::mt19937    random(1);
    std::deque<Get> gets;

    for (int i = 0; i < 6000; ++i) {
        size_t length = 1 + ((random() % 32768) >> (random() % 12));
        size_t offset = random() % (model.size() - length);

        if (toggles && (i % 200 == 0)) {
            target.tell((i % 400 == 0) ? "work" : "rest");
        }
        if ((random() % 16 < 12) == (i % 1000 < 500)) {
            model.replace(offset, length, noise, i, length);
            must_succeed(retry(from, [&] {
                return uct_ep_put_short(from.ep, &noise[i], length,
                                        from.base + offset, from.key.rkey);
            }));
            continue;
        }

        Get      &get = gets.emplace_back(Get{
                model.substr(offset, length), std::string(length, '?'), {} });
        uct_iov_t iov = { get.got.data(), length, nullptr, 0, 1 };

        ASSERT_GE(retry(from,
                        [&] {
                            return uct_ep_get_zcopy(from.ep, &iov, 1,
                                                    from.base + offset,
                                                    from.key.rkey, &get.comp);
                        }),
                  UCS_OK);
    }

    ASSERT_EQ(flush(from, from.ep), UCS_OK);
    EXPECT_TRUE(target.holds(0, model));
    EXPECT_TRUE(std::all_of(gets.begin(), gets.end(), [](const Get &get) {
        return get.got == get.wanted;
    }));
}

TEST_F(Batch, AccessesOfAnyLengthAndPlaceKeepTheirOrder)
{
    Target target(Kind::PRIVATE);

    mix_accesses(target, {}, false);
    mix_accesses(target, {}, true);
    target.tell("work");
    mix_accesses(target, {}, false);
    mix_accesses(target, { { "SHM_COPY", "ring" } }, false);
    mix_accesses(target, { { "SHM_COPY", "ring" }, { "MAX_INLINE", "0" } },
                 false);

    Target tiny(Kind::PRIVATE, TINY_QUEUE);
    mix_accesses(tiny, TINY_QUEUE, true);
}

TEST_F(Batch, CanceledGetsCompleteAndWriteNothing)
{
    Target              target(Kind::PRIVATE);
    Initiator           from(target);
    Strided             strided(from, 8, 500);
    std::vector<size_t> later;

    ASSERT_TRUE(
            eventually([&] { return !(later = strided.get_all()).empty(); }));
    ASSERT_EQ(uct_ep_flush(from.ep, UCT_FLUSH_FLAG_CANCEL, nullptr), UCS_OK);
    strided.got.assign(strided.got.size(), '?');
    target.tell("work");
    EXPECT_EQ(from.fetch_add(0, 0), 0U);

    EXPECT_EQ(strided.got, std::string(strided.got.size(), '?'));
    EXPECT_EQ(strided.comps[later.back()].status, UCS_ERR_CANCELED);
    for (size_t block : later) {
        EXPECT_EQ(strided.comps[block].count, 0);
    }
}

TEST_F(Batch, TheTargetFinishesWhatTheKernelRefuses)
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

TEST_F(Batch, ATargetThatDiesFailsItsGets)
{
    Target              target(Kind::PRIVATE);
    Initiator           from(target);
    Strided             strided(from, 8, 10);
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
