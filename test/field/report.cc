// SPDX-License-Identifier: BSD-3-Clause

// The report line's counts, against traffic that is known.

#include "access.h"
#include "copies.h"

#include <regex>

namespace {

const Settings REPORTING = { { "REPORT", "y" } };

uint64_t count_in(const std::string &report, const std::string &key)
{
    std::smatch value;

    EXPECT_TRUE(std::regex_search(report, value,
                                  std::regex(" " + key + "=([0-9]+) ")))
            << report;
    return std::stoull(value.str(1));
}

// Those that are not given must be 0.
void expect_bytes(const std::string              &report,
                  std::map<std::string, uint64_t> expected)
{
    for (const char *key :
         { "inline_bytes", "bounce_bytes", "mapped", "kernel_bytes",
           "served_bytes", "adapter_bytes" }) {
        EXPECT_EQ(count_in(report, key), expected[key]) << key;
    }
}

DEVICE_TEST(Report, MessagesCountTheirBytesAtTheSender)
{
    auto sender         = std::make_unique<Entity>(REPORTING),
         receiver       = std::make_unique<Entity>(REPORTING);
    uct_ep_h ep         = sender->connect(receiver->address());
    bool     has_inline = sender->attr.cap.am.max_short >= 40;

    for (size_t length : { 8, 40, 3000, 5000 }) {
        ASSERT_TRUE(progress_until({ sender.get(), receiver.get() }, [&] {
            return sender->try_send(ep, pattern(length, 1)) == UCS_OK;
        }));
    }
    ASSERT_TRUE(progress_until({ sender.get(), receiver.get() },
                               [&] { return receiver->received.size() == 4; }));

    std::string report = report_of(sender);
    expect_bytes(report, { { "inline_bytes", has_inline ? 48 : 0 },
                           { "bounce_bytes", has_inline ? 8000 : 8048 } });
    EXPECT_EQ(count_in(report, "fallbacks"), 0U);
    expect_bytes(report_of(receiver), {});
}

DEVICE_TEST(Report, OnlySendsThatFindNoRoomAreRefused)
{
    auto     sender = std::make_unique<Entity>(REPORTING);
    Entity   receiver;
    uct_ep_h ep       = sender->connect(receiver.address());
    uint64_t refusals = 0;

    // Those that wait for the connection do not count. Under plain RC, the
    // first credits come later.
    ASSERT_EQ(uct_ep_check(ep, 0, nullptr), UCS_OK);
    keep_doing([&] { sender->progress(), receiver.progress(); }, 0.3);
    ASSERT_TRUE(eventually([&] {
        refusals +=
                sender->try_send(ep, pattern(100, 1)) == UCS_ERR_NO_RESOURCE;
        return refusals == 7;
    }));
    EXPECT_EQ(count_in(report_of(sender), "refused"), 7U);
}

void put_counts_for_its_path()
{
    Child      target([](Channel &parent) {
        Entity entity;
        Region region(entity, std::string(10000, '.'));

        parent.put(entity.address());
        parent.put(region.address());
        parent.send(pack_key(entity, region.memh));
        entity.progress_until([&] { return parent.has_message(); });
    });
    auto       entity  = std::make_unique<Entity>(REPORTING);
    uct_ep_h   ep      = entity->connect(target.get<Address>());
    auto       address = target.get<uint64_t>();
    uct_rkey_t rkey    = unpack_key(*entity, target.receive());
    {
        Region     source(*entity, pattern(10000, 1));
        uct_iov_t  iov = source.iov(0, 10000);
        Completion comp;

        must_succeed(comp.wait(*entity, retry(*entity, [&] {
            return uct_ep_put_zcopy(ep, &iov, 1, address, rkey, &comp);
        })));
    }

    expect_bytes(report_of(entity),
                 { { on_memory() ? "kernel_bytes" : "adapter_bytes", 10000 } });
}

COPYING_TEST(Report, ACopyAcrossProcessesCountsForTheKernel)
{
    put_counts_for_its_path();
}

TEST(Report, AZeroCopyPutCountsForTheAdapter)
{
    if (on_memory()) {
        GTEST_SKIP() << "the memory device has no adapter";
    }
    isolated({}, put_counts_for_its_path);
}

MEMORY_TEST(Report, WhatTheKernelWillNotCopyIsAFallbackAndTheTargetServesIt)
{
    Child             target([](Channel &parent) {
        auto entity = std::make_unique<Entity>(REPORTING);
        {
            Region region(*entity, std::string(10000, '.'));

            parent.put(entity->address());
            parent.put(region.address());
            parent.send(pack_key(*entity, region.memh));
            entity->progress_until([&] { return parent.has_message(); });
        }
        parent.receive();
        parent.send(report_of(entity));
    });
    auto              entity  = std::make_unique<Entity>(REPORTING);
    uct_ep_h          ep      = entity->connect(target.get<Address>());
    auto              address = target.get<uint64_t>();
    uct_rkey_t        rkey    = unpack_key(*entity, target.receive());
    const std::string bytes   = pattern(100, 1);

    deny_copies();
    for (size_t i = 0; i < 100; ++i) {
        must_succeed(retry(*entity, [&] {
            return uct_ep_put_short(ep, bytes.data(), 100, address + (100 * i),
                                    rkey);
        }));
    }
    must_succeed(flush(*entity, ep));
    target.send();

    std::string report = report_of(entity);
    expect_bytes(report, {});
    EXPECT_EQ(count_in(report, "fallbacks"), 1U);
    expect_bytes(target.receive(), { { "served_bytes", 10000 } });
}

MEMORY_TEST(Report, SharedMemoryIsWhatTheQueueHasUsed)
{
    auto idle = std::make_unique<Entity>(REPORTING),
         busy = std::make_unique<Entity>(REPORTING);
    Entity   sender;
    uct_ep_h ep   = sender.connect(busy->address());
    size_t   sent = 0;

    while (sender.try_send(ep, pattern(8000, 1)) == UCS_OK) {
        sent += 8000;
    }

    uint64_t at_rest = count_in(report_of(idle), "shm_bytes"),
             in_use  = count_in(report_of(busy), "shm_bytes");
    EXPECT_GT(sent, 0U);
    EXPECT_GE(in_use, at_rest + (sent / 2));
    EXPECT_LE(in_use, at_rest + (2 * sent));
    EXPECT_LT(at_rest, 512U << 10);
}

} // namespace
