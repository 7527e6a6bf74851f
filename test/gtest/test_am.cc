/* SPDX-License-Identifier: BSD-3-Clause */

// Active messages within one process, at several inline grants.

#include "common/operations.h"

#include <cstring>
#include <optional>

namespace {

class Am : public UctTest, public testing::WithParamInterface<const char *> {
protected:
    void expect_delivery(const std::function<ucs_status_t()> &send,
                         const std::string                   &message)
    {
        ASSERT_TRUE(sender.progress_until([&] { return send() == UCS_OK; }));
        ASSERT_TRUE(receiver.progress_until(
                [&] { return !receiver.received.empty(); }));
        ASSERT_EQ(receiver.received.size(), 1U);
        ASSERT_TRUE(receiver.received[0] == message) << message.size();
        receiver.received.clear();
    }

    // The receiver's own bound must not limit what it accepts.
    Entity   receiver{ Settings{ { "MAX_INLINE", "0" } } };
    Entity   sender{ Settings{ { "MAX_INLINE", GetParam() } } };
    uct_ep_h ep = sender.connect(receiver.address());
};

class AmShort : public Am {};

TEST_P(AmShort, EveryLength)
{
    // Each many times, so that it goes out both with and without a lease
    for (size_t i = 0; i < 20; ++i) {
        for (size_t length = 8; length <= sender.attr.cap.am.max_short;
             ++length) {
            auto message = pattern(length, length + i);

            expect_delivery([&] { return Entity::try_short(ep, message); },
                            message);
        }
    }
}

TEST_P(AmShort, IovOfEveryLength)
{
    for (size_t length = 0; length <= sender.attr.cap.am.max_short; ++length) {
        auto      message = pattern(length, length);
        size_t    cut     = length / 3;
        uct_iov_t iov[]   = { { message.data(), cut, nullptr, 0, 1 },
                              { message.data(), 0, nullptr, 0, 1 },
                              { message.data() + cut, length - cut, nullptr, 0,
                                1 } };

        expect_delivery(
                [&] { return uct_ep_am_short_iov(ep, Entity::AM_ID, iov, 3); },
                message);
    }
}

TEST_P(Am, BcopyOfEveryLength)
{
    for (size_t length = 0; length <= sender.attr.cap.am.max_bcopy; ++length) {
        auto message = pattern(length, length);

        expect_delivery([&] { return Entity::try_bcopy(ep, message); },
                        message);
    }
}

TEST_P(Am, BadShortIsRefusedOnALeasedFifoToo)
{
    auto message =
            pattern(std::max<size_t>(sender.attr.cap.am.max_short + 1, 8), 0);

    for (int i = 0; i < 32; ++i) {
        expect_delivery([&] { return sender.try_send(ep, "12345678"); },
                        "12345678");
    }

    EXPECT_EQ(Entity::try_short(ep, message), UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(Log::take("Invalid am_short length"));
    EXPECT_EQ(uct_ep_am_short(ep, UCT_AM_ID_MAX, 0, nullptr, 0),
              UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(Log::take("Invalid active message id"));
}

TEST_P(Am, ToItselfInOrderAcrossFences)
{
    constexpr uint32_t COUNT = 20000;
    StreamChecker      checker(sender, 8256);
    uct_ep_h           self = sender.connect(sender.address());

    for (uint32_t i = 0; i < COUNT; ++i) {
        ASSERT_EQ(sender.send(self, numbered(0, i, 8256)), UCS_OK);
        ASSERT_EQ(uct_ep_fence(self, 0), UCS_OK);
    }
    EXPECT_EQ(uct_ep_flush(self, 0, nullptr), UCS_OK);
    EXPECT_EQ(uct_iface_flush(sender.iface, 0, nullptr), UCS_OK);
    EXPECT_TRUE(sender.progress_until([&] { return checker.total == COUNT; }));
}

TEST_P(Am, HandlerMaySendToItself)
{
    uct_ep_h self  = sender.connect(sender.address());
    int      count = 0;

    sender.handler = [&](char *data, size_t length, unsigned) {
        if (++count < 5000) {
            EXPECT_EQ(sender.try_send(self, pattern(60, count)), UCS_OK);
        }
        EXPECT_EQ(std::string(data, length), pattern(60, count - 1));
        return UCS_OK;
    };

    ASSERT_EQ(sender.send(self, pattern(60, 0)), UCS_OK);
    EXPECT_TRUE(sender.progress_until([&] { return count == 5000; }));
}

INSTANTIATE_TEST_SUITE_P(MaxInline, Am,
                         testing::Values("auto", "0", "9", "64"));
INSTANTIATE_TEST_SUITE_P(MaxInline, AmShort,
                         testing::Values("auto", "8", "9", "24", "64", "inf"));

using Descriptors = UctTest;

TEST_F(Descriptors, KeptOnesStayIntactAndNeverStopTheFlow)
{
    constexpr size_t HEADROOM = 37, ALIGN = 256, OFFSET = 8, KEEP = 5;

    Entity                   entity(Settings{ { "SHM_KEEP_BUFS", "5" } },
                                    [](uct_iface_params_t &p) {
                      p.field_mask |= UCT_IFACE_PARAM_FIELD_RX_HEADROOM |
                                      UCT_IFACE_PARAM_FIELD_AM_ALIGNMENT |
                                      UCT_IFACE_PARAM_FIELD_AM_ALIGN_OFFSET;
                      p.rx_headroom     = HEADROOM;
                      p.am_alignment    = ALIGN;
                      p.am_align_offset = OFFSET;
                  });
    uct_ep_h                 ep    = entity.connect(entity.address());
    size_t                   count = 0;
    std::map<char *, size_t> kept;

    entity.handler = [&](char *data, size_t length, unsigned flags) {
        EXPECT_TRUE(std::string(data, length) == pattern(8256, count++));
        if (!(flags & UCT_CB_PARAM_FLAG_DESC)) {
            return UCS_OK;
        }

        EXPECT_EQ(uintptr_t(data + OFFSET) % ALIGN, 0U);
        memset(data - HEADROOM, 'h', HEADROOM);
        kept[data] = count - 1;
        return UCS_INPROGRESS;
    };

    for (size_t sent = 0; sent < 600;) {
        for (int i = 0; i < 100; ++i) {
            ASSERT_EQ(entity.send(ep, pattern(8256, sent++)), UCS_OK);
        }
        ASSERT_TRUE(entity.progress_until([&] { return count == sent; }));

        EXPECT_EQ(kept.size(), KEEP);
        for (auto [data, seed] : kept) {
            EXPECT_TRUE(std::string(data - HEADROOM, HEADROOM + 8256) ==
                        std::string(HEADROOM, 'h') + pattern(8256, seed));
            uct_iface_release_desc(data - HEADROOM);
        }
        kept.clear();
    }
}

TEST_F(Descriptors, AShortBcopyTakesNoBufferUnlessInlineIsOff)
{
    for (const char *max_inline : { "auto", "0" }) {
        Entity              entity(Settings{ { "MAX_INLINE", max_inline } });
        uct_ep_h            ep = entity.connect(entity.address());
        std::optional<bool> has_buffer;

        entity.handler = [&](char *, size_t, unsigned flags) {
            has_buffer = (flags & UCT_CB_PARAM_FLAG_DESC) != 0;
            return UCS_OK;
        };
        ASSERT_TRUE(entity.progress_until(
                [&] { return Entity::try_bcopy(ep, "short") == UCS_OK; }));
        ASSERT_TRUE(
                entity.progress_until([&] { return has_buffer.has_value(); }));
        EXPECT_EQ(has_buffer, *max_inline == '0');
    }
}

TEST_F(Descriptors, ImpossibleAlignmentIsNamed)
{
    Entity entity({}, [](uct_iface_params_t &params) {
        params.field_mask |= UCT_IFACE_PARAM_FIELD_AM_ALIGNMENT;
        params.am_alignment = 8192;
    });

    EXPECT_EQ(entity.status, UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(Log::take("alignment 8192"));
}

using Corruption = UctTest;

TEST_F(Corruption, BadRecordIsNamedAndItsSenderFails)
{
    Entity   entity, bystander;
    uct_ep_h ep    = entity.connect(entity.address());
    uct_ep_h other = bystander.connect(entity.address());

    stream(bystander, other, entity, 1);

    // Two short messages lie a cache line apart: spoil the second one's length.
    entity.handler = [](char *data, size_t, unsigned) {
        data[64 - 1] = 0x7f;
        return UCS_OK;
    };
    ASSERT_EQ(entity.send(ep, "message1"), UCS_OK);
    ASSERT_EQ(entity.try_send(ep, "message2"), UCS_OK);
    ASSERT_TRUE(
            entity.progress_until([&] { return entity.failures.size() == 1; }));

    std::string log = Log::take_all();
    EXPECT_TRUE(contains(log, "corrupt record in FIFO"));
    EXPECT_TRUE(contains(log, "messages were lost"));

    EXPECT_EQ(entity.try_send(ep, "message3"), UCS_ERR_IO_ERROR);

    stream(bystander, other, entity, 1000);
    EXPECT_TRUE(bystander.failures.empty());
}

TEST_F(Corruption, ARecordThatNamesNoBufferOfADuplexIsNamedAndSkipped)
{
    Entity   entity;
    uct_ep_h ep = entity.connect(entity.address());

    // The second message's header gains the flag, and its bytes are no place.
    entity.handler = [&](char *data, size_t length, unsigned) {
        data[64 - 4] |= entity.received.empty() ? 0x40 : 0;
        entity.received.emplace_back(data, length);
        return UCS_OK;
    };
    for (const char *message : { "message1", "message2", "message3" }) {
        ASSERT_EQ(entity.try_send(ep, message), UCS_OK);
    }
    ASSERT_TRUE(
            entity.progress_until([&] { return entity.received.size() == 2; }));
    EXPECT_EQ(entity.received[1], "message3");
    EXPECT_TRUE(Log::take("names no buffer"));
}

TEST_F(Corruption, APackCallbackThatClaimsTooMuchSendsNothing)
{
    Entity   entity;
    uct_ep_h ep = entity.connect(entity.address());

    stream(entity, ep, entity, 1);
    EXPECT_EQ(uct_ep_am_bcopy(
                      ep, Entity::AM_ID,
                      [](void *, void *) { return size_t(1) << 30; }, nullptr,
                      0),
              UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(Log::take("am_bcopy length"));
    stream(entity, ep, entity, 100);
}

} // namespace
