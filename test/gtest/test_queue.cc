/* SPDX-License-Identifier: BSD-3-Clause */

// The queue's promises, one by one, and what it makes of corrupt shared memory.

#include "common/process.h"
#include "common/queue.h"

#include <climits>
#include <list>
#include <map>
#include <set>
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

    xi_rxq_fifo_t *fifo_of(const QueueSender &sender)
    {
        return &receiver.rxq.fifos[sender.txq.fifo - sender.txq.layout.fifos];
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

TEST_F(Queue, IdleFifoIsNotPolledUntilItsNextMessage)
{
    QueueSender sender(receiver);

    earn_lease(sender);
    receiver.sweep_fully();
    EXPECT_EQ(xi_rxq_active(&receiver.rxq), 0U);
    EXPECT_TRUE(sender.has_lease());

    ASSERT_TRUE(sender.send("again"));
    EXPECT_EQ(receiver.receive(), "again");
}

TEST_F(Queue, SweepsKeepAFifoWhoseFirstRecordIsUnread)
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

TEST_F(Queue, FifoIsTakenFromDeadOwnerButNotFromPausedOne)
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
    xi_txq_commit_bounce(&paused.txq, 0, 1, 0);
    EXPECT_EQ(receiver.receive(), "x");
}

TEST_F(Queue, SenderKeepsToItsFifoUntilItsRecordsAreConsumed)
{
    QueueSender sender(receiver), other(receiver);

    ASSERT_TRUE(sender.send("first"));
    ASSERT_TRUE(xi_fifo_take(sender.txq.fifo, 0, other.socket.addr.id));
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
    xi_rxq_fifo_t *fifo = &receiver.rxq.fifos[0];
    xi_message_t   message;

    auto peek = [&](unsigned length, uint64_t flags) {
        xi_record_publish(fifo->ring, xi_record_header(0, 0, length, flags));
        return xi_rxq_peek(&receiver.rxq, fifo, &message);
    };

    EXPECT_EQ(peek(XI_RECORD_MAX_INLINE, 0), XI_RECORD_SOUND);
    EXPECT_EQ(peek(XI_RECORD_MAX_INLINE + 1, 0), XI_RECORD_CORRUPT);
    EXPECT_EQ(peek(256, XI_RECORD_BOUNCE), XI_RECORD_SOUND);
    EXPECT_EQ(peek(257, XI_RECORD_BOUNCE), XI_RECORD_CORRUPT);
}

// Three senders in one FIFO, of which the second spoils what it has written
TEST_F(Queue, ACorruptSenderFailsAloneAndItsFifoIsMended)
{
    const std::function<void(xi_fifo_t *, uint64_t *)> faults[] = {
        [](xi_fifo_t *, uint64_t *header) { *header |= UINT64_C(1) << 63; },
        [](xi_fifo_t *, uint64_t *header) {
            *header += UINT64_C(100) << XI_RECORD_LENGTH_SHIFT;
        },
        [](xi_fifo_t *, uint64_t *header) { *header ^= XI_RECORD_BOUNCE; },
        [](xi_fifo_t *, uint64_t *header) { *header             = 0; },
        [](xi_fifo_t *fifo, uint64_t *) { fifo->tail.bytes += 3; },
        [](xi_fifo_t *fifo, uint64_t *) { fifo->tail.bytes += 64; },
        [](xi_fifo_t *fifo, uint64_t *) { fifo->tail.bytes -= 64; },
        [](xi_fifo_t *fifo, uint64_t *) { fifo->tail.bytes      = UINT64_MAX; },
        [](xi_fifo_t *fifo, uint64_t *) { ++fifo->tail.buffers; }
    };

    for (const auto &fault : faults) {
        SCOPED_TRACE(&fault - faults);
        QueueReceiver              fresh;
        QueueSender                before(fresh), culprit(fresh), after(fresh);
        std::multiset<std::string> received;
        auto send = [&](QueueSender &sender, const char *message) {
            xi_doorbell_clear(fresh.rxq.layout.doorbell, 1);
            return sender.send(message);
        };

        ASSERT_TRUE(send(before, "before") && send(culprit, "culprit"));
        ASSERT_EQ(fresh.rxq.fifos[0].control->tail.bytes, 128U);
        fault(fresh.rxq.fifos[0].control,
              reinterpret_cast<uint64_t *>(fresh.rxq.fifos[0].ring + 64));
        ASSERT_TRUE(send(after, "after"));
        xi_doorbell_set(fresh.rxq.layout.doorbell, 1);
        for (int i = 0; i < 5; ++i) {
            fresh.sweep_fully();
            received.insert(fresh.receive().value_or(""));
        }

        EXPECT_EQ(received.count("before") + received.count("after"), 2U);
        EXPECT_EQ(fresh.rxq.fifos[0].generation, 2U);
        for (QueueSender *sender : { &before, &after }) {
            EXPECT_TRUE(send(*sender, "again"));
            EXPECT_EQ(fresh.receive(), "again");
        }
        EXPECT_EQ(culprit.send("more"),
                  fresh.rxq.fifos[0].control->broke_at[0] >= 128);
    }
}

TEST_F(Queue, ALeaseholderLearnsOfItsLossAndMendedFifosTakeNewSenders)
{
    for (unsigned i = 0; i < 3 * SMALL_GEOMETRY.num_fifos; ++i) {
        QueueSender sender(receiver);

        earn_lease(sender);
        ASSERT_TRUE(sender.send("lost"));
        xi_rxq_break(&receiver.rxq, fifo_of(sender));
        xi_txq_audit(&sender.txq);
        EXPECT_STREQ(sender.txq.fault,
                     "messages were lost behind a corrupt record");
        receiver.sweep_fully();
        EXPECT_EQ(receiver.receive(), std::nullopt);
    }
}

TEST_F(Queue, SenderChecksBufferNumber)
{
    QueueSender sender(receiver);

    xi_fifo_set_slot(receiver.rxq.fifos[0].control, 0,
                     xi_geometry_num_buffers(&SMALL_GEOMETRY));
    EXPECT_EQ(xi_txq_reserve_bounce(&sender.txq), nullptr);
    EXPECT_STREQ(sender.txq.fault, "a bounce buffer's number is out of range");
    EXPECT_EQ(receiver.num_owned(), 0U);
}

class QueueBuffers : public testing::Test {
protected:
    // Returns the buffer that it took, or null.
    static const char *bounce(QueueSender &sender)
    {
        char *dest = xi_txq_reserve_bounce(&sender.txq);

        if (dest != nullptr) {
            dest[0] = 'x';
            xi_txq_commit_bounce(&sender.txq, 0, 1, 0);
        }
        return dest;
    }

    static size_t fill(QueueSender &sender)
    {
        std::set<const char *> buffers;

        while (const char *buffer = bounce(sender)) {
            EXPECT_TRUE(buffers.insert(buffer).second);
        }
        return buffers.size();
    }

    QueueReceiver receiver{ xi_geometry_t{ 4, 4096, 16, 0, 256, 8, 64 } };
    QueueSender   sender{ receiver };
};

TEST_F(QueueBuffers, FewAreUsedWhileTheReceiverKeepsUp)
{
    std::set<const char *> buffers;

    for (int i = 0; i < 100; ++i) {
        buffers.insert(bounce(sender));
        ASSERT_EQ(receiver.receive(), "x");
    }
    EXPECT_EQ(buffers.size(), size_t{ XI_FIFO_FIRST_SLOTS });
}

TEST_F(QueueBuffers, ABacklogGetsThemAllUnlessItIsBehindAnotherSender)
{
    QueueSender first(receiver);

    ASSERT_TRUE(first.send("first"));
    xi_doorbell_clear(receiver.rxq.layout.doorbell, 1);
    EXPECT_EQ(fill(sender), size_t{ XI_FIFO_FIRST_SLOTS });
    ASSERT_EQ(sender.txq.fifo - sender.txq.layout.fifos, 0);

    ASSERT_EQ(receiver.receive(), "first");
    EXPECT_EQ(fill(sender), size_t{ 16 - XI_FIFO_FIRST_SLOTS });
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

TEST(QueueCounters, ProcessesPass2To31And2To32WithALongIdleSender)
{
    for (uint64_t edge : { UINT64_C(1) << 31, UINT64_C(1) << 32 }) {
        QueueReceiver            receiver;
        std::map<char, unsigned> counts;
        auto                     sender = [&](char name, unsigned pause_at) {
            return [&receiver, name, pause_at](Channel &parent) {
                QueueSender self(receiver);

                for (unsigned i = 0; i < 5000; ++i) {
                    ASSERT_TRUE(eventually([&] {
                        return self.send(name + std::to_string(i));
                    }));
                    if (i == pause_at) {
                        parent.receive();
                    }
                }
            };
        };
        auto receive = [&](unsigned total) {
            return eventually([&] {
                while (auto message = receiver.receive()) {
                    EXPECT_EQ(message->substr(1),
                              std::to_string(counts[message->front()]++));
                }
                xi_rxq_sweep(&receiver.rxq);
                return counts['i'] + counts['b'] == total;
            });
        };

        receiver.preset({ edge - 2048, edge - 1 });
        Child idle(sender('i', 3)), busy(sender('b', UINT_MAX));
        ASSERT_TRUE(receive(5004));
        idle.send();
        ASSERT_TRUE(receive(10000));
    }
}

} // namespace
