/* SPDX-License-Identifier: BSD-3-Clause */

// UCP's peer error mode, with no other transport to fall back on.

#include "copies.h"

#include <ucp/api/ucp.h>

namespace {

// A UCP worker with one endpoint, in peer error mode
struct Worker {
    explicit Worker(const Channel &other)
    {
        ucp_params_t        params        = {};
        ucp_worker_params_t worker_params = {};
        ucp_ep_params_t     ep_params     = {};
        ucp_address_t      *ours;
        size_t              length;

        setenv("UCX_TLS", "xrcinline", 1);
        params.field_mask = UCP_PARAM_FIELD_FEATURES;
        params.features   = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
        must_succeed(ucp_init(&params, nullptr, &context));
        must_succeed(ucp_worker_create(context, &worker_params, &worker));
        must_succeed(ucp_worker_get_address(worker, &ours, &length));
        other.send(std::string(reinterpret_cast<char *>(ours), length));
        ucp_worker_release_address(worker, ours);

        std::string theirs   = other.receive();
        ep_params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                               UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                               UCP_EP_PARAM_FIELD_ERR_HANDLER;
        ep_params.address  = reinterpret_cast<ucp_address_t *>(theirs.data());
        ep_params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
        ep_params.err_handler = { [](void *count, ucp_ep_h, ucs_status_t) {
                                     ++*static_cast<int *>(count);
                                 },
                                  &failures };
        must_succeed(ucp_ep_create(worker, &ep_params, &ep));
    }

    ~Worker()
    {
        if (ep != nullptr) {
            force_close();
        }
        ucp_worker_destroy(worker);
        ucp_cleanup(context);
    }

    void force_close()
    {
        ucp_request_param_t force = {};

        force.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
        force.flags        = UCP_EP_CLOSE_FLAG_FORCE;
        wait(ucp_ep_close_nbx(std::exchange(ep, nullptr), &force));
    }

    bool run_until(const std::function<bool()> &condition) const
    {
        return eventually([&] {
            while (ucp_worker_progress(worker) > 0) {
            }
            return condition() || (sleeps && (ucp_worker_wait(worker), false));
        });
    }

    ucs_status_t wait(ucs_status_ptr_t request) const
    {
        if (!UCS_PTR_IS_PTR(request)) {
            return UCS_PTR_STATUS(request);
        }

        run_until([&] {
            return ucp_request_check_status(request) != UCS_INPROGRESS;
        });
        ucs_status_t status = ucp_request_check_status(request);
        ucp_request_free(request);
        return status;
    }

    ucs_status_ptr_t send(const std::string &bytes, size_t length) const
    {
        return ucp_tag_send_nbx(ep, bytes.data(), length, 1, &plain);
    }

    ucs_status_ptr_t receive(std::string &bytes) const
    {
        return ucp_tag_recv_nbx(worker, bytes.data(), bytes.size(), 1,
                                ~ucp_tag_t(0), &plain);
    }

    const ucp_request_param_t plain    = {};
    ucp_context_h             context  = nullptr;
    ucp_worker_h              worker   = nullptr;
    ucp_ep_h                  ep       = nullptr;
    int                       failures = 0;
    bool                      sleeps   = false;
};

void peer_dies(bool sleeps)
{
    const std::string             bytes = pattern(1 << 20, 1);
    Child                         child([&](Channel &parent) {
        Worker      worker(parent);
        std::string copy(bytes.size(), '?');

        must_succeed(worker.wait(worker.receive(copy)));
        EXPECT_TRUE(copy == bytes);
        worker.run_until([&] { return parent.has_message(); });
        parent.put(copy == bytes);
        pause();
    });
    Worker                        worker(child);
    std::vector<ucs_status_ptr_t> requests;
    size_t                        failed = 0;

    worker.sleeps = sleeps;
    must_succeed(worker.wait(worker.send(bytes, bytes.size())));
    child.send();
    EXPECT_TRUE(child.get<bool>());
    for (size_t i = 0; i < 1000; ++i) {
        requests.push_back(worker.send(bytes, (i % 10) ? 1000 : bytes.size()));
    }

    child.kill();
    EXPECT_TRUE(worker.run_until([&] { return worker.failures > 0; }));
    for (ucs_status_ptr_t request : requests) {
        ucs_status_t status = worker.wait(request);

        EXPECT_NE(status, UCS_INPROGRESS);
        failed += status != UCS_OK;
    }
    EXPECT_GE(failed, 100U);
    EXPECT_EQ(worker.failures, 1);
}

DEVICE_TEST(Ucp, EveryRequestToADeadPeerCompletesWhileWePoll)
{
    peer_dies(false);
}

DEVICE_TEST(Ucp, EveryRequestToADeadPeerCompletesWhileWeSleep)
{
    peer_dies(true);
}

MEMORY_TEST(Ucp, AnAbortedSendsBufferIsOutOfTheReceiversReach)
{
    Child               child([](Channel &parent) {
        std::string bytes = pattern(1 << 20, 1);
        Worker      worker(parent);

        must_succeed(worker.wait(worker.send(bytes, 8)));
        ucs_status_ptr_t request = worker.send(bytes, bytes.size());
        worker.run_until([&] { return parent.has_message(); });

        worker.force_close();
        parent.put(worker.wait(request));
        pause();
    });
    Worker              worker(child);
    std::string         copy(1 << 20, '?');
    ucp_tag_recv_info_t info;

    must_succeed(worker.wait(worker.receive(copy)));
    ASSERT_TRUE(worker.run_until([&] {
        return ucp_tag_probe_nb(worker.worker, 1, ~ucp_tag_t(0), 0, &info) !=
               nullptr;
    }));
    child.send();
    ASSERT_EQ(child.get<ucs_status_t>(), UCS_ERR_CANCELED);

    EXPECT_NE(worker.wait(worker.receive(copy)), UCS_OK);
    EXPECT_EQ(copy.find_first_not_of('?', 8), std::string::npos);
}

COPYING_TEST(Ucp, ASendIsAbortedThoughItsReceiverIsStoppedInACopy)
{
    std::string bytes(16 << 20, 's');
    Child       child([&](Channel &parent) {
        Worker      worker(parent);
        std::string copy(bytes.size(), '?');

        must_succeed(worker.wait(worker.receive(copy)));
        stop_before_next_copy();
        parent.put(worker.wait(worker.receive(copy)));
        pause();
    });
    Worker      worker(child);

    must_succeed(worker.wait(worker.send(bytes, 8)));
    ucs_status_ptr_t request = worker.send(bytes, bytes.size());
    ASSERT_TRUE(worker.run_until([&] { return child.is_stopped(); }));

    Deadline deadline("aborting a send");
    worker.force_close();
    EXPECT_EQ(worker.wait(request), UCS_ERR_CANCELED);

    // What it reads from now on is not the message.
    bytes.replace(0, bytes.size(), bytes.size(), 'r');
    child.resume();
    worker.run_until([&] { return child.has_message(); });
    EXPECT_NE(child.get<ucs_status_t>(), UCS_OK);
}

} // namespace
