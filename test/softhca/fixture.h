/* SPDX-License-Identifier: BSD-3-Clause */

// Verbs objects for tests, on the first device. Set-up that fails throws.

#ifndef TEST_VERBS_FIXTURE_H_
#define TEST_VERBS_FIXTURE_H_

#include "../gtest/common/process.h"

#include <cstring>
#include <infiniband/verbs.h>
#include <memory>
#include <optional>

constexpr unsigned ALL_ACCESS =
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
        IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

constexpr int INIT_MASK =
        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
constexpr int RTR_MASK = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
                         IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                         IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
constexpr int RTS_MASK = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
                         IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                         IBV_QP_MAX_QP_RD_ATOMIC;

template <typename T> T *must(T *object)
{
    if (object == nullptr) {
        throw std::runtime_error(strerror(errno));
    }
    return object;
}

// errno if the call returned NULL, or else 0
inline int failure(const void *object)
{
    return (object == nullptr) ? errno : 0;
}

// Enough to connect to a QP, also from another process
struct QpAddress {
    ibv_gid  gid;
    uint32_t number;
};

// Registered memory
struct Buffer {
    ibv_sge sge(size_t offset, size_t length) const
    {
        return { uintptr_t(bytes + offset), uint32_t(length), mr->lkey };
    }

    // Store the text, and describe it
    ibv_sge put(const std::string &text, size_t offset = 0) const
    {
        return sge(offset, text.copy(bytes + offset, text.size()));
    }

    std::string get(size_t length, size_t offset = 0) const
    {
        return { bytes + offset, length };
    }

    char   *bytes;
    ibv_mr *mr;
};

// A context with a PD. What it makes is destroyed with it, newest first.
class Device {
public:
    Device();
    Device(const Device &) = delete;
    ~Device();

    // Destroy one of its objects now; returns the verb's result.
    int destroy(void *object);

    Buffer
    buffer(size_t size, unsigned access = ALL_ACCESS, ibv_pd *domain = nullptr);
    ibv_pd           *another_pd();
    ibv_comp_channel *channel();
    ibv_cq           *cq(int size = 256, ibv_comp_channel *events = nullptr);
    ibv_xrcd         *xrcd(int fd = -1);
    ibv_srq          *srq(uint32_t size, ibv_xrcd *domain = nullptr,
                          ibv_cq *completions = nullptr);

    ibv_qp_init_attr_ex rc_attr(ibv_cq *completions) const;
    ibv_qp             *qp(ibv_qp_init_attr_ex attr);
    ibv_qp             *xrc_send_qp(ibv_cq *completions);
    ibv_qp             *xrc_recv_qp(ibv_xrcd *domain);
    ibv_qp *open_qp(ibv_xrcd *domain, uint32_t number); // may be NULL

    QpAddress   address(const ibv_qp *of) const;
    ibv_qp_attr path_to(const QpAddress &peer) const;

    // The next asynchronous event, already acknowledged
    std::optional<ibv_async_event> event(double seconds = 10) const;

    ibv_context *context;
    ibv_pd      *pd;
    ibv_gid      gid{}; // an IPv4 one
    int          gid_index = 0;

private:
    template <typename T> T *own(T *object, int (*destructor)(T *));

    std::vector<std::pair<void *, std::function<int()>>> objects;
    std::vector<std::unique_ptr<uint64_t[]>>             memory;
};

int          move_to(ibv_qp *qp, ibv_qp_state state, ibv_qp_attr attr = {},
                     int mask = IBV_QP_STATE);
void         bring_up(ibv_qp *qp, const ibv_qp_attr &path);
ibv_qp_state state_of(ibv_qp *qp);

// A signalled work request
struct Work : ibv_send_wr {
    Work(ibv_wr_opcode operation, std::vector<ibv_sge> pieces, uint64_t id = 0);

    Work &to(uint64_t address, uint32_t rkey);
    Work &to(const Buffer &target, size_t offset = 0);
    Work &with(unsigned flags);
    Work &unsignalled();
    Work &via(uint32_t srq_number);
    int   post(ibv_qp *qp);

    std::vector<ibv_sge> list;
};

int post_receive(ibv_qp *qp, std::vector<ibv_sge> list, uint64_t id = 0);
int post_receive(ibv_srq *srq, std::vector<ibv_sge> list, uint64_t id = 0);

// Throws if none comes
ibv_wc next_completion(ibv_cq *cq);
bool   stays_empty(ibv_cq *cq);
bool   becomes_readable(int fd, double seconds = 10);

// Two RC QPs on one device, each with a CQ and a buffer, not yet connected
struct RcPair {
    using Tweak = std::function<void(ibv_qp_attr &)>;

    struct Side {
        Side(Device &device, ibv_comp_channel *channel);

        ibv_cq *cq;
        ibv_qp *qp;
        Buffer  buffer;
    };

    void connect(const Tweak &tweak = {});

    // Post from a, and wait for the completion
    ibv_wc_status outcome(Work work) const;

    Device            device;
    ibv_comp_channel *channel = device.channel(); // b's
    Side              a{ device, nullptr }, b{ device, channel };
};

constexpr size_t BUFFER_SIZE = 1 << 17;

#endif
