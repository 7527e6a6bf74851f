/* SPDX-License-Identifier: BSD-3-Clause */

// The receive queue and its senders, driven directly, with no UCX.

#ifndef TEST_QUEUE_H_
#define TEST_QUEUE_H_

#include <gtest/gtest.h>

#include <cstring>
#include <optional>

extern "C" {
#include <queue/rxq.h>
#include <queue/txq.h>
}

constexpr xi_geometry_t SMALL_GEOMETRY = { 4, 4096, 2, 2, 256, 8, 64 };

struct QueueReceiver {
    explicit QueueReceiver(const xi_geometry_t &geometry = SMALL_GEOMETRY)
    {
        EXPECT_EQ(xi_geometry_check(&geometry), nullptr);
        EXPECT_EQ(xi_port_open(&port), 0);
        EXPECT_EQ(xi_rxq_create(&rxq, &geometry), 0);
    }

    QueueReceiver(const QueueReceiver &) = delete;

    ~QueueReceiver()
    {
        xi_rxq_destroy(&rxq);
        xi_port_close(&port);
    }

    // Start every lane at this point of its stream.
    void preset(xi_cursor_t start)
    {
        for (unsigned i = 0; i < rxq.layout.geometry.num_lanes; ++i) {
            rxq.lanes[i].head = start;
            xi_rxq_credit(&rxq.lanes[i]);
            xi_lane_give_up(rxq.lanes[i].shared, start);
        }
    }

    // The next message in any lane that is being polled
    std::optional<std::string> receive()
    {
        xi_message_t message;

        for (uint64_t left = xi_rxq_active(&rxq); left != 0; left &= left - 1) {
            xi_rxq_lane_t *lane = &rxq.lanes[__builtin_ctzll(left)];

            xi_rxq_result_t result = xi_rxq_peek(&rxq, lane, &message);

            if (result == XI_RXQ_CORRUPT) {
                xi_rxq_break(&rxq, lane);
            } else if (result == XI_RXQ_MESSAGE) {
                std::string bytes(static_cast<char *>(message.data),
                                  message.length);

                xi_rxq_consume(lane, &message);
                xi_rxq_credit(lane);
                return bytes;
            }
        }
        return std::nullopt;
    }

    // Enough sweeps to retire idle lanes, and to test their owners for life
    void sweep_fully()
    {
        for (int i = 0; i < 4; ++i) {
            xi_rxq_sweep(&rxq);
            xi_rxq_reclaim(&rxq, &port);
        }
    }

    unsigned num_owned() const
    {
        unsigned count = 0;

        for (unsigned i = 0; i < rxq.layout.geometry.num_lanes; ++i) {
            count += xi_lane_owner(rxq.lanes[i].shared) != XI_LANE_NO_OWNER;
        }
        return count;
    }

    xi_port_t port{};
    xi_rxq_t  rxq{};
};

// It has its own mapping, and when destroyed it dies: it gives nothing back.
struct QueueSender {
    explicit QueueSender(const QueueReceiver &receiver,
                         unsigned             max_inline = 1024)
    {
        xi_layout_t layout;

        EXPECT_EQ(xi_port_open(&port), 0);
        EXPECT_EQ(xi_segment_map(&segment, receiver.rxq.fd), 0);
        EXPECT_EQ(xi_layout_parse(&layout, &segment), nullptr);
        xi_txq_init(&txq, &layout, port.addr.id, max_inline);
    }

    QueueSender(const QueueSender &) = delete;

    ~QueueSender()
    {
        xi_segment_unmap(&segment);
        xi_port_close(&port);
    }

    bool send(const std::string &message)
    {
        char *dest = xi_txq_reserve_inline(&txq);

        if (dest != nullptr) {
            message.copy(dest, message.size());
            xi_txq_commit_inline(&txq, 0, message.size());
        }
        return dest != nullptr;
    }

    bool has_lease() const
    {
        return txq.lease_bit != 0;
    }

    xi_port_t    port{};
    xi_segment_t segment{};
    xi_txq_t     txq{};
};

#endif
