/* SPDX-License-Identifier: BSD-3-Clause */

// Calls that fail, and callers that are not xrcinline.

#include "../softhca/fabric_pid.h"
#include "fixture.h"

#include <climits>
#include <cstring>
#include <rdma/rdma_cma.h>
#include <regex>
#include <set>

namespace {

// Each step may fail, and none may hang.
void talk(Entity &sender, Entity &receiver)
{
    std::string  message = pattern(1000, 1);
    uct_ep_h     ep;
    uct_mem_h    memh;
    ucs_status_t status;

    if (uct_md_mem_reg(sender.md, message.data(), message.size(),
                       UCT_MD_MEM_ACCESS_ALL, &memh) == UCS_OK) {
        uct_md_mem_dereg(sender.md, memh);
    }

    EXPECT_EQ(sender.try_connect(receiver.address(), &ep), UCS_OK);
    EXPECT_TRUE(progress_until({ &sender, &receiver }, [&] {
        status = sender.try_send(ep, message);
        return status != UCS_ERR_NO_RESOURCE;
    }));
    if (status != UCS_OK) {
        EXPECT_EQ(sender.failures.back(), std::make_pair(ep, status));
        return;
    }

    EXPECT_EQ(flush(sender, ep), UCS_OK);
    EXPECT_TRUE(
            sleep_until(receiver, [&] { return !receiver.received.empty(); }));
    EXPECT_EQ(receiver.received, std::vector{ message });
    uct_iface_event_arm(receiver.iface, UCT_EVENT_RECV);
}

// Open, connect, join, and close with the receivers first and last.
void whole_life()
{
    const Settings settings = one_job() + Settings{ { "TX_BUFS", "4" },
                                                    { "RX_QUEUE_LEN", "16" },
                                                    { "TRAFFIC_CLASS", "0" },
                                                    { "RCACHE", "n" } };
    Entity         first(settings), sender(settings), second(settings);

    for (Entity *receiver : { &first, &second }) {
        if ((sender.status == UCS_OK) && (receiver->status == UCS_OK)) {
            talk(sender, *receiver);
        }
    }
}

bool is_mlx5()
{
    const char *profile = getenv("XRCINLINE_SOFTHCA_PROFILE");

    return (profile != nullptr) && !strcmp(profile, "mlx5");
}

struct Outcome {
    std::string call; // that failed, or "none"
    size_t      open_fds;
};

void live_and_tell(Channel &parent)
{
    std::smatch call;

    Log::listen_to(UCS_LOG_LEVEL_DIAG);
    testing::internal::CaptureStderr();
    whole_life();
    std::string log  = Log::take_all();
    std::string said = testing::internal::GetCapturedStderr();

    parent.send(std::regex_search(said, call, std::regex("failing (\\w+)")) ?
                        call.str(1) :
                        "none");
    parent.put(list_folder("/proc/self/fd").size());
    EXPECT_FALSE(contains(said, "leaked")) << said;

    // libmlx5 does without the answers to its own queries, and opens again.
    if (is_mlx5() && (contains(call.str(1), "ibv_query_") ||
                      (call.str(1) == "ibv_open_device"))) {
        return;
    }

    // rdma_cm opens the device for itself, within a call of ours.
    std::regex error(
            "xrcinline: .*(" + call.str(1) +
            "|rdma_bind_addr) failed.*Cannot allocate memory.*[;:] \\w");
    EXPECT_TRUE(call.empty() || std::regex_search(log, error)) << said << log;
}

Outcome fail_call(const char *profile, int number)
{
    Child   child(on_device({ { "PROFILE", profile },
                              { "LEAKS", "y" },
                              { "FAIL", "any:" + std::to_string(number) } },
                            live_and_tell));
    Outcome outcome = { child.receive(), child.get<size_t>() };

    EXPECT_TRUE(child.succeeded()) << "call " << number << ", " << outcome.call;
    return outcome;
}

TEST(SoftFaults, EachControlCallFailsInTurnWithAnErrorAndNoLeak)
{
    for (const char *profile :
         is_mlx5() ? std::vector{ "mlx5" } :
                     std::vector{ "xrc", "rc", "rc-no-srq" }) {
        // rdma_cm keeps its own context open until the process ends.
        size_t                usual_fds = fail_call(profile, INT_MAX).open_fds;
        std::set<std::string> calls;

        SCOPED_TRACE(profile);
        for (int number = 1; !HasFailure() && (calls.count("none") == 0);
             ++number) {
            Outcome outcome = fail_call(profile, number);

            EXPECT_LE(outcome.open_fds, usual_fds) << outcome.call;
            calls.insert(outcome.call);
        }
        for (const char *call : { "ibv_open_device", "rdma_accept",
                                  "rdma_connect", "ibv_dealloc_pd" }) {
            EXPECT_EQ(calls.count(call), 1U) << call;
        }
        // libmlx5 arms a CQ without the kernel.
        EXPECT_EQ(calls.count("ibv_req_notify_cq"), is_mlx5() ? 0U : 1U);
    }
}

TEST(SoftFaults, ADeviceThatDiesFailsEveryEndpointAndRequest)
{
    const std::string fabric = one_job().at("XRC_DOMAIN");

    isolated({ { "FABRIC", fabric } }, [&] {
        {
            Entity   a, b;
            uct_ep_h busy   = a.connect(b.address()),
                     unused = a.connect(a.address());
            Completion flushed;

            stream(a, busy, b, 20);
            ASSERT_EQ(kill(fabric_pid(fabric), SIGKILL), 0);
            ASSERT_EQ(uct_ep_put_short(busy, "lost", 4, 0, 0), UCS_OK);
            ASSERT_EQ(uct_ep_flush(busy, 0, &flushed), UCS_INPROGRESS);

            EXPECT_TRUE(sleep_until(a, [&] { return a.failures.size() == 2; }));
            EXPECT_EQ(flushed.count, 0);
            EXPECT_NE(flushed.status, UCS_OK);
            EXPECT_EQ(a.try_send(unused, "refused"), UCS_ERR_IO_ERROR);
        }
        EXPECT_TRUE(contains(Log::take_all(), "softhca0:1 has failed"));
    });
}

// Returns the type of the event that ends a request with this private data.
rdma_cm_event_type call_with(const Address &target, const std::string &data)
{
    rdma_event_channel *channel = rdma_create_event_channel();
    sockaddr_in     address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
    rdma_conn_param param   = {};
    rdma_cm_event  *event;
    rdma_cm_id     *id;
    auto            next = [&] {
        EXPECT_EQ(rdma_get_cm_event(channel, &event), 0);
        auto type = event->event;
        rdma_ack_cm_event(event);
        return type;
    };

    // The service follows the address's header of 3 bytes.
    memcpy(&address.sin_port, target.iface + 3, sizeof(address.sin_port));
    param.private_data     = data.data();
    param.private_data_len = data.size();
    param.qp_num           = 0xffff;

    EXPECT_EQ(rdma_create_id(channel, &id, nullptr, RDMA_PS_TCP), 0);
    EXPECT_EQ(rdma_resolve_addr(id, nullptr,
                                reinterpret_cast<sockaddr *>(&address), 1000),
              0);
    next();
    EXPECT_EQ(rdma_resolve_route(id, 1000), 0);
    next();
    EXPECT_EQ(rdma_connect(id, &param), 0);
    auto type = next();
    rdma_destroy_id(id);
    rdma_destroy_event_channel(channel);
    return type;
}

TEST(SoftFaults, ARejectionThatFailsIsLoggedAndStillEndsTheRequest)
{
    isolated({ { "FAIL", "rdma_reject:1" } }, [] {
        Entity a;

        EXPECT_EQ(call_with(a.address(), ""), RDMA_CM_EVENT_REJECTED);
        EXPECT_TRUE(Log::take("rdma_reject failed"));
    });
}

DEVICE_TEST(SoftFaults, RequestsThatAreNotOursAreRejected)
{
    Entity a;

    EXPECT_EQ(call_with(a.address(), ""), RDMA_CM_EVENT_REJECTED);
    EXPECT_EQ(call_with(a.address(), pattern(56, 1)), RDMA_CM_EVENT_REJECTED);
    EXPECT_EQ(call_with(a.address(), "Q\x63"), RDMA_CM_EVENT_REJECTED);
    EXPECT_TRUE(Log::take("connection message has version 99"));
    EXPECT_EQ(call_with(a.address(), "Q\1" + pattern(54, 1)),
              RDMA_CM_EVENT_REJECTED);
    stream(a, a.connect(a.address()), a, 20);
}

} // namespace
