/* SPDX-License-Identifier: BSD-3-Clause */

// Short gets that the target must serve. They have no completion, so a call
// either returns the bytes or has no effect.

#include "access.h"

namespace {

const Settings BY_THE_TARGET = { { "SHM_COPY", "ring" } };

constexpr uint64_t UNTOUCHED = 0x3f3f3f3f3f3f3f3f;

struct Reader : Initiator {
    explicit Reader(const Target &target) : Initiator(target, BY_THE_TARGET)
    {
        must_succeed(send(ep, "attached"));
    }

    ucs_status_t try_get(size_t offset = 0)
    {
        word = UNTOUCHED;
        return uct_ep_get_short(ep, &word, sizeof(word), base + offset,
                                key.rkey);
    }

    uint64_t word = UNTOUCHED;
};

MEMORY_TEST(ShortGets, OneThatWasRefusedLeavesNoOldBytesForTheNext)
{
    Target   target(Kind::PRIVATE);
    Reader   reader(target);
    Deadline deadline("a short get");

    ASSERT_EQ(reader.try_get(), UCS_ERR_NO_RESOURCE);
    target.tell("work");
    keep_doing([&] { reader.progress(); }, 0.1);
    EXPECT_EQ(reader.word, UNTOUCHED);

    target.tell("count");
    ASSERT_EQ(retry(reader, [&] { return reader.try_get(); }), UCS_OK);
    EXPECT_EQ(reader.word, 1U);
}

MEMORY_TEST(ShortGets,
            ThoseToAStoppedTargetAreRefusedSoonAndLeaveNothingToFlush)
{
    Target   target(Kind::PRIVATE);
    Reader   reader(target);
    Deadline deadline("short gets from a stopped target");
    double   shortest = 1;

    target.stop();
    for (int i = 0; i < 100; ++i) {
        shortest =
                std::min(shortest, seconds_taken([&] {
                             EXPECT_EQ(reader.try_get(), UCS_ERR_NO_RESOURCE);
                         }));
        ASSERT_EQ(uct_ep_flush(reader.ep, 0, nullptr), UCS_OK);
    }
    EXPECT_LT(shortest, 0.02);
    EXPECT_EQ(reader.try_send(reader.ep, "not held up"), UCS_OK);
}

MEMORY_TEST(ShortGets, TwoThatAreTriedInTurnBothSucceed)
{
    Target   target(Kind::PRIVATE);
    Reader   reader(target);
    Deadline deadline("two short gets in turn");
    bool     is_done[2] = {};

    target.tell("work");
    target.tell("count");
    for (size_t i = 0; !is_done[0] || !is_done[1]; i = 1 - i) {
        if (reader.try_get(i * sizeof(uint64_t)) == UCS_OK) {
            EXPECT_EQ(reader.word, 1 - i);
            is_done[i] = true;
        }
        must_succeed(flush(reader, reader.ep));
    }
}

} // namespace
