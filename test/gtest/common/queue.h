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
        EXPECT_EQ(xi_socket_open(&socket), 0);
        EXPECT_EQ(xi_rxq_create(&rxq, &geometry, socket.addr.id), 0);
    }

    QueueReceiver(const QueueReceiver &) = delete;

    ~QueueReceiver()
    {
        xi_rxq_destroy(&rxq);
        xi_socket_close(&socket);
    }

    // Start every FIFO at this point of its stream.
    void preset(xi_cursor_t start)
    {
        for (unsigned i = 0; i < rxq.layout.geometry.num_fifos; ++i) {
            rxq.fifos[i].head = start;
            xi_rxq_credit(&rxq.fifos[i]);
            xi_fifo_give_up(rxq.fifos[i].control, start);
        }
    }

    // The next message in any FIFO that is being polled
    std::optional<std::string> receive()
    {
        xi_message_t message;

        for (uint64_t left = xi_rxq_active(&rxq); left != 0; left &= left - 1) {
            xi_rxq_fifo_t *fifo = &rxq.fifos[__builtin_ctzll(left)];

            xi_record_state_t result = xi_rxq_peek(&rxq, fifo, &message);

            if (result == XI_RECORD_CORRUPT) {
                xi_rxq_break(&rxq, fifo);
            } else if (result == XI_RECORD_SOUND) {
                std::string bytes(static_cast<char *>(message.data),
                                  message.length);

                xi_rxq_consume(fifo, &message);
                xi_rxq_credit(fifo);
                return bytes;
            }
        }
        return std::nullopt;
    }

    // Enough sweeps to retire idle FIFOs, and to test their owners for life
    void sweep_fully()
    {
        for (int i = 0; i < 4; ++i) {
            xi_rxq_sweep(&rxq);
            xi_rxq_reclaim(&rxq, &socket);
        }
    }

    unsigned num_owned() const
    {
        unsigned count = 0;

        for (unsigned i = 0; i < rxq.layout.geometry.num_fifos; ++i) {
            count += xi_fifo_owner(rxq.fifos[i].control) != XI_FIFO_NO_OWNER;
        }
        return count;
    }

    xi_socket_t socket{};
    xi_rxq_t    rxq{};
};

// It has its own mapping, and when destroyed it dies: it gives nothing back.
struct QueueSender {
    explicit QueueSender(const QueueReceiver &receiver,
                         unsigned             max_inline = 1024)
    {
        xi_layout_t layout;

        EXPECT_EQ(xi_socket_open(&socket), 0);
        EXPECT_EQ(xi_segment_map(&segment, receiver.rxq.fd), 0);
        EXPECT_EQ(xi_layout_parse(&layout, &segment), nullptr);
        xi_txq_init(&txq, &layout, socket.addr.id, max_inline);
    }

    QueueSender(const QueueSender &) = delete;

    ~QueueSender()
    {
        xi_segment_unmap(&segment);
        xi_socket_close(&socket);
    }

    bool send(const std::string &message)
    {
        char *dest = xi_txq_reserve_inline(&txq);

        if (dest != nullptr) {
            message.copy(dest, message.size());
            xi_txq_commit_inline(&txq, 0, message.size(), 0);
        }
        return dest != nullptr;
    }

    bool has_lease() const
    {
        return txq.lease_bit != 0;
    }

    xi_socket_t  socket{};
    xi_segment_t segment{};
    xi_txq_t     txq{};
};

#endif
