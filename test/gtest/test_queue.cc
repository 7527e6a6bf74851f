/* SPDX-License-Identifier: BSD-3-Clause */

// The queue's promises, one by one, and what it makes of corrupt shared memory.

#include "common/queue.h"

#include <list>
#include <utility>

namespace {

class Queue : public testing::Test {
protected:
    void earn_lease(QueueSender &sender)
    {
        for (int i = 0; i < XI_TXQ_LEASE_STREAK; ++i) {
            ASSERT_TRUE(sender.send("streak"));
            ASSERT_EQ(receiver.receive(), "streak");
        }
    }

    xi_rxq_lane_t *lane_of(const QueueSender &sender)
    {
        return &receiver.rxq.lanes[sender.txq.lane - sender.txq.layout.lanes];
    }

    QueueReceiver receiver;
};

TEST_F(Queue, IdleLeaseholdersShutNobodyOut)
{
    std::list<QueueSender> senders;

    for (int i = 0; i < 20; ++i) {
        earn_lease(senders.emplace_back(receiver));
    }
    EXPECT_EQ(receiver.num_owned(), 3U);
}

TEST_F(Queue, UnusedLeaseIsGivenBack)
{
    QueueSender sender(receiver);

    earn_lease(sender);
    xi_txq_sweep(&sender.txq);
    EXPECT_TRUE(sender.has_lease());
    xi_txq_sweep(&sender.txq);
    EXPECT_EQ(receiver.num_owned(), 0U);
}

TEST_F(Queue, IdleLaneIsNotPolledUntilItsNextMessage)
{
    QueueSender sender(receiver);

    earn_lease(sender);
    receiver.sweep_fully();
    EXPECT_EQ(xi_rxq_active(&receiver.rxq), 0U);
    EXPECT_TRUE(sender.has_lease());

    ASSERT_TRUE(sender.send("again"));
    EXPECT_EQ(receiver.receive(), "again");
}

TEST_F(Queue, SweepsKeepALaneWhoseFirstRecordIsUnread)
{
    ASSERT_TRUE(QueueSender(receiver).send("first"));
    receiver.sweep_fully();
    EXPECT_EQ(receiver.receive(), "first");
}

TEST_F(Queue, SweepFindsRecordWhoseSenderDiedBeforeRinging)
{
    {
        QueueSender sender(receiver);
        char       *dest = xi_txq_reserve_inline(&sender.txq);

        dest[0] = 'x';
        xi_txq_commit_tiny(&sender.txq, dest - XI_RECORD_HEADER_SIZE, 0, 1);
    }

    EXPECT_EQ(receiver.receive(), std::nullopt);
    receiver.sweep_fully();
    EXPECT_EQ(receiver.receive(), "x");
    receiver.sweep_fully();
    EXPECT_EQ(receiver.num_owned(), 0U);
}

TEST_F(Queue, LaneIsTakenFromDeadOwnerButNotFromPausedOne)
{
    QueueSender paused(receiver);
    char       *dest = xi_txq_reserve_bounce(&paused.txq);

    {
        QueueSender dead(receiver);

        ASSERT_NE(xi_txq_reserve_bounce(&dead.txq), nullptr);
    }

    EXPECT_EQ(receiver.num_owned(), 2U);
    receiver.sweep_fully();
    EXPECT_EQ(receiver.num_owned(), 1U);

    dest[0] = 'x';
    xi_txq_commit_bounce(&paused.txq, 0, 1);
    EXPECT_EQ(receiver.receive(), "x");
}

TEST_F(Queue, SenderKeepsToItsLaneUntilItsRecordsAreConsumed)
{
    QueueSender sender(receiver), other(receiver);

    ASSERT_TRUE(sender.send("first"));
    ASSERT_TRUE(xi_lane_take(sender.txq.lane, 0, other.port.addr.id));
    EXPECT_FALSE(sender.send("second"));

    EXPECT_EQ(receiver.receive(), "first");
    ASSERT_TRUE(sender.send("second"));
    EXPECT_EQ(receiver.receive(), "second");
}

TEST_F(Queue, SenderIdleForFourGigabytesOverwritesNothing)
{
    QueueSender sender(receiver);
    unsigned    count = 0;

    ASSERT_TRUE(sender.send("old"));
    ASSERT_EQ(receiver.receive(), "old");
    receiver.preset({ sender.txq.tail.bytes + (UINT64_C(1) << 32) - 2048, 0 });

    while (sender.send(std::to_string(count))) {
        ASSERT_LT(++count, SMALL_GEOMETRY.ring_size / XI_RECORD_ALIGN);
    }
    ASSERT_GT(count, 0U);
    for (unsigned i = 0; i < count; ++i) {
        ASSERT_EQ(receiver.receive(), std::to_string(i));
    }
}

TEST_F(Queue, OverlongRecordsAreCorrupt)
{
    xi_rxq_lane_t *lane = &receiver.rxq.lanes[0];
    xi_message_t   message;

    auto peek = [&](unsigned length, uint64_t flags) {
        xi_record_publish(lane->ring, xi_record_header(0, 0, length, flags));
        return xi_rxq_peek(&receiver.rxq, lane, &message);
    };

    EXPECT_EQ(peek(XI_RECORD_MAX_INLINE, 0), XI_RXQ_MESSAGE);
    EXPECT_EQ(peek(XI_RECORD_MAX_INLINE + 1, 0), XI_RXQ_CORRUPT);
    EXPECT_EQ(peek(256, XI_RECORD_BOUNCE), XI_RXQ_MESSAGE);
    EXPECT_EQ(peek(257, XI_RECORD_BOUNCE), XI_RXQ_CORRUPT);
}

TEST_F(Queue, BrokenLaneFailsOnlySendersWhoseMessagesItHeld)
{
    QueueSender victim(receiver), bystander(receiver);

    ASSERT_TRUE(bystander.send("safe"));
    ASSERT_EQ(receiver.receive(), "safe");
    receiver.sweep_fully();
    ASSERT_TRUE(victim.send("lost"));
    ASSERT_EQ(lane_of(victim), lane_of(bystander));
    xi_rxq_break(&receiver.rxq, lane_of(victim));

    EXPECT_FALSE(victim.send("more"));
    EXPECT_STREQ(victim.txq.fault,
                 "messages were lost behind a corrupt record");
    ASSERT_TRUE(bystander.send("moved"));
    EXPECT_EQ(receiver.receive(), "moved");
}

TEST_F(Queue, SenderFailsWhenEveryLaneIsBroken)
{
    QueueSender sender(receiver);

    for (unsigned i = 0; i < SMALL_GEOMETRY.num_lanes; ++i) {
        xi_rxq_break(&receiver.rxq, &receiver.rxq.lanes[i]);
    }
    EXPECT_FALSE(sender.send("x"));
    EXPECT_NE(sender.txq.fault, nullptr);
}

TEST_F(Queue, SenderChecksBufferNumber)
{
    QueueSender sender(receiver);

    xi_lane_set_slot(receiver.rxq.lanes[0].shared, 0,
                     xi_geometry_num_buffers(&SMALL_GEOMETRY));
    EXPECT_EQ(xi_txq_reserve_bounce(&sender.txq), nullptr);
    EXPECT_STREQ(sender.txq.fault, "a bounce buffer's number is out of range");
    EXPECT_EQ(receiver.num_owned(), 0U);
}

TEST_F(Queue, SenderChecksTail)
{
    QueueSender sender(receiver);

    xi_lane_give_up(receiver.rxq.lanes[0].shared, { 3, 0 });
    EXPECT_FALSE(sender.send("x"));
    EXPECT_STREQ(sender.txq.fault, "a lane's tail is corrupt");
}

TEST_F(Queue, EveryHeaderFieldIsChecked)
{
    xi_segment_t segment = receiver.rxq.segment;
    auto        *words   = static_cast<uint32_t *>(segment.base);
    xi_layout_t  layout;

    for (size_t i = 0; i < 2 + (sizeof(xi_geometry_t) / 4); ++i) {
        uint32_t good = std::exchange(words[i], 0x7fffffff);

        EXPECT_NE(xi_layout_parse(&layout, &segment), nullptr) << "word " << i;
        words[i] = good;
    }

    EXPECT_EQ(xi_layout_parse(&layout, &segment), nullptr);
    --segment.size;
    EXPECT_STREQ(xi_layout_parse(&layout, &segment),
                 "it is smaller than its header says");
}

} // namespace
