/* SPDX-License-Identifier: BSD-3-Clause */

// Random operations on a queue, against a model: a list for each sender.
// Senders pause and die in mid-send, and their payloads imitate headers.

#include "common/queue.h"

#include <deque>
#include <map>
#include <memory>
#include <random>

namespace {

enum class Kind {
    TINY,
    INLINE,
    BOUNCE
};

struct Message {
    std::string bytes;
    unsigned    id;
    Kind        kind;
};

struct Sender {
    uint32_t                     name;
    std::unique_ptr<QueueSender> queue;
    std::optional<Message>       open; // written, but not committed
    char                        *dest = nullptr;
};

class QueueModel : public testing::TestWithParam<int> {
protected:
    void SetUp() override
    {
        random.seed(GetParam());
        geometry = { 2 + below(7),  4096U << below(3), 1U << below(4),
                     below(5),      256 + below(3000), 8 + below(100),
                     1U << below(8) };
        receiver = std::make_unique<QueueReceiver>(geometry);

        // Cross 2^31 or 2^32, where a narrow counter or the tag would wrap.
        if (uint64_t power =
                    (GetParam() % 3 == 0) ? 0 : 30 + (GetParam() % 3)) {
            receiver->preset({ (UINT64_C(1) << power) - 8192,
                               (UINT64_C(1) << power) - 3 });
        }

        senders.resize(1 + below(12));
        for (Sender &sender : senders) {
            replace(sender);
        }
    }

    unsigned below(unsigned limit)
    {
        return random() % limit;
    }

    void replace(Sender &sender)
    {
        static const unsigned grants[] = { 9, 64, 1024, XI_RECORD_MAX_INLINE };

        sender.name = next_name++;
        sender.open.reset();
        sender.queue =
                std::make_unique<QueueSender>(*receiver, grants[below(4)]);
    }

    // The name, then words that will be valid headers on the ring's next lap
    std::string forge(const Sender &sender, size_t length)
    {
        uint64_t position = sender.queue->txq.tail.bytes + geometry.ring_size;
        std::string bytes(length + 8, '\0');

        for (size_t i = 0; i < length; i += 8) {
            uint64_t word =
                    xi_record_header(position + 8 + i, below(32), below(64), 0);
            memcpy(&bytes[i], &word, sizeof(word));
        }
        memcpy(bytes.data(), &sender.name, sizeof(sender.name));
        bytes.resize(length);
        return bytes;
    }

    void begin_send(Sender &sender)
    {
        xi_txq_t *txq = &sender.queue->txq;
        unsigned  max_length;
        Kind      kind;

        if (xi_txq_has_tiny_credit(txq) && (below(4) != 0)) {
            kind        = Kind::TINY;
            max_length  = XI_TXQ_MAX_TINY;
            sender.dest = xi_txq_reserve_tiny(txq) + XI_RECORD_HEADER_SIZE;
        } else if (below(4) != 0) {
            kind        = Kind::INLINE;
            max_length  = txq->max_inline;
            sender.dest = xi_txq_reserve_inline(txq);
        } else {
            kind        = Kind::BOUNCE;
            max_length  = geometry.buffer_size;
            sender.dest = xi_txq_reserve_bounce(txq);
        }

        if (sender.dest != nullptr) {
            unsigned length = (below(8) == 0) ?
                                      max_length :
                                      4 + (below(max_length - 3) >> below(6));

            sender.open = { forge(sender, length), below(32), kind };
            sender.open->bytes.copy(sender.dest, length);
        }
    }

    void end_send(Sender &sender)
    {
        xi_txq_t *txq = &sender.queue->txq;

        if (!sender.open) {
            return;
        }

        const Message &message = *sender.open;
        if (message.kind == Kind::BOUNCE) {
            xi_txq_commit_bounce(txq, message.id, message.bytes.size(), 0);
        } else if (message.kind == Kind::INLINE) {
            xi_txq_commit_inline(txq, message.id, message.bytes.size(), 0);
            xi_txq_extend_tiny(txq);
        } else {
            xi_txq_commit_tiny(txq, sender.dest - XI_RECORD_HEADER_SIZE,
                               message.id, message.bytes.size());
            if (xi_txq_needs_finish(txq)) {
                xi_txq_finish(txq);
            }
        }

        model[sender.name].push_back(message);
        sender.open.reset();
        ++in_flight;
    }

    void check_against_model(const xi_message_t &message)
    {
        uint32_t name;

        memcpy(&name, message.data, sizeof(name));
        ASSERT_FALSE(model[name].empty()) << "a message that was never sent";

        const Message &expected = model[name].front();
        ASSERT_TRUE(std::string(static_cast<char *>(message.data),
                                message.length) == expected.bytes);
        ASSERT_EQ(message.id, expected.id);
        ASSERT_EQ(message.bounced, expected.kind == Kind::BOUNCE);
        model[name].pop_front();
        --in_flight;
        ++delivered;
    }

    void receive(unsigned index, unsigned count)
    {
        xi_rxq_t      *rxq  = &receiver->rxq;
        xi_rxq_fifo_t *fifo = &rxq->fifos[index];
        xi_message_t   message;

        while ((count-- > 0) && ((xi_rxq_active(rxq) >> index) & 1) &&
               xi_rxq_has_record(rxq, fifo)) {
            ASSERT_EQ(xi_rxq_peek(rxq, fifo, &message), XI_RECORD_SOUND);
            check_against_model(message);
            if (message.bounced && xi_rxq_can_keep(rxq) && (below(2) == 0)) {
                char *data = static_cast<char *>(message.data);

                kept.emplace_back(data, std::string(data, message.length));
                xi_rxq_keep(rxq, fifo, &message);
            }
            xi_rxq_consume(fifo, &message);
        }
        xi_rxq_credit(fifo);
    }

    void release()
    {
        if (!kept.empty()) {
            auto buffer = kept.begin() + below(kept.size());

            ASSERT_EQ(memcmp(buffer->first, buffer->second.data(),
                             buffer->second.size()),
                      0);
            xi_rxq_release(&receiver->rxq, buffer->first);
            kept.erase(buffer);
        }
    }

    void step(Sender &sender)
    {
        unsigned dice = below(1000);

        if (dice < 500) {
            end_send(sender);
            begin_send(sender);
            if (below(16) != 0) {
                end_send(sender);
            }
        } else if (dice < 930) {
            receive(below(geometry.num_fifos), 1 + below(32));
        } else if (dice < 950) {
            release();
        } else if (dice < 985) {
            xi_rxq_sweep(&receiver->rxq);
            if (below(8) == 0) {
                ASSERT_EQ(xi_rxq_reclaim(&receiver->rxq, &receiver->socket),
                          0U);
            }
        } else if (dice < 987) {
            replace(sender);
        } else if (sender.open) {
            end_send(sender);
        } else if (dice < 993) {
            xi_txq_sweep(&sender.queue->txq);
        } else {
            xi_txq_is_ready(&sender.queue->txq);
        }
    }

    std::mt19937                                random;
    xi_geometry_t                               geometry{};
    std::unique_ptr<QueueReceiver>              receiver;
    std::vector<Sender>                         senders;
    std::map<uint32_t, std::deque<Message>>     model;
    std::vector<std::pair<char *, std::string>> kept;
    uint32_t                                    next_name = 0;
    size_t                                      in_flight = 0;
    size_t                                      delivered = 0;
};

TEST_P(QueueModel, DeliversEverythingInOrder)
{
    size_t current = 0;
    bool   leased  = false;

    for (int i = 0; (i < 100000) && !HasFailure(); ++i) {
        // Phases of turns short enough to contend, and long enough to lease
        if (below((i / 5000 % 2) ? 200 : 2) == 0) {
            current = below(senders.size());
        }
        step(senders[current]);
        leased |= senders[current].queue->has_lease();
        ASSERT_EQ(senders[current].queue->txq.fault, nullptr);
    }

    // All die. No sweep is needed to find what they had committed.
    senders.clear();
    for (unsigned fifo = 0; fifo < geometry.num_fifos; ++fifo) {
        receive(fifo, UINT32_MAX);
    }
    EXPECT_EQ(in_flight, 0U);
    EXPECT_GT(delivered, 10000U);
    EXPECT_TRUE(leased);

    receiver->sweep_fully();
    EXPECT_EQ(receiver->num_owned(), 0U);
    EXPECT_EQ(xi_rxq_active(&receiver->rxq), 0U);
}

INSTANTIATE_TEST_SUITE_P(Seed, QueueModel, testing::Range(0, 24));

} // namespace
