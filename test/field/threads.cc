/* SPDX-License-Identifier: BSD-3-Clause */

// What other threads may do while a worker's own thread is at work.

#include "access.h"

#include <algorithm>
#include <mutex>
#include <random>
#include <thread>

extern "C" {
#include <ucs/async/async.h>
}

namespace {

// Creates endpoints as UCP's async thread does, for the worker's thread to take
class Connector {
public:
    Connector(const Entity &entity, const std::vector<Address> &peers) :
        thread([&] {
            for (size_t i = 0; !is_over;) {
                if (count() >= BACKLOG) {
                    sched_yield();
                    continue;
                }

                UCS_ASYNC_BLOCK(entity.async);
                uct_ep_h ep = entity.connect(peers[++i % peers.size()]);
                UCS_ASYNC_UNBLOCK(entity.async);

                std::lock_guard guard(lock);
                eps.push_back(ep);
            }
        })
    {
    }

    void stop()
    {
        is_over = true;
        thread.join();
    }

    std::vector<uct_ep_h> take()
    {
        std::lock_guard guard(lock);

        return std::exchange(eps, {});
    }

    static constexpr size_t BACKLOG = 16;

private:
    size_t count()
    {
        std::lock_guard guard(lock);

        return eps.size();
    }

    std::mutex            lock;
    std::vector<uct_ep_h> eps;
    std::atomic<bool>     is_over = false;
    std::thread           thread;
};

// Receivers that leave the cores to the two threads
struct DrowsyPeers {
    explicit DrowsyPeers(size_t count)
    {
        while (children.size() < count) {
            children.emplace_back([this](Channel &parent) {
                Entity entity;

                entity.handler = [this](char *, size_t, unsigned) {
                    return ++*received, UCS_OK;
                };
                parent.put(entity.address());
                for (;; usleep(2000)) {
                    while (entity.progress() > 0) {
                    }
                }
            });
            addresses.push_back(children.back().get<Address>());
        }
    }

    std::atomic<size_t> *received = shared<std::atomic<size_t>>();
    std::list<Child>     children;
    std::vector<Address> addresses;
};

DEVICE_TEST(Threads, EndpointsAreCreatedUnderTheAsyncLockBesideProgress)
{
    constexpr size_t MAX_EPS = 64;
    DrowsyPeers      peers(4);
    Entity       entity(Settings{ { "MAX_NUM_EPS", std::to_string(MAX_EPS) } });
    Deadline     deadline("endpoints from two threads", 60);
    std::mt19937 random(1);
    size_t       sent = 0;
    std::vector<uct_ep_h> steady;
    Connector             connector(entity, peers.addresses);
    auto                  churn = [&] {
        auto eps = connector.take();

        for (int i = 0; i < 8; ++i) {
            uct_ep_destroy(entity.connect(peers.addresses[random() % 4]));
        }
        entity.progress();
        sent += entity.try_send(steady[0], "meanwhile") == UCS_OK;
        std::for_each(eps.begin(), eps.end(), uct_ep_destroy);
    };

    // At first the peers come and go with their endpoints. Once all are held,
    // the endpoints alone do, and much faster.
    for (const Address &address : peers.addresses) {
        steady.push_back(entity.connect(address));
        keep_doing(churn, 0.3);
    }

    std::vector<uct_ep_h> last;
    EXPECT_TRUE(eventually([&] { return !(last = connector.take()).empty(); }));
    connector.stop();
    for (uct_ep_h ep : connector.take()) {
        last.push_back(ep);
    }
    for (uct_ep_h ep : last) {
        must_succeed(entity.send(ep, "afterwards"));
    }
    EXPECT_TRUE(entity.progress_until(
            [&] { return *peers.received == sent + last.size(); }));
    EXPECT_TRUE(entity.failures.empty());

    // The interface has kept count.
    size_t num_eps = last.size() + steady.size();
    for (uct_ep_h ep; (num_eps <= MAX_EPS) &&
                      (entity.try_connect(peers.addresses[0], &ep) == UCS_OK);
         ++num_eps) {
    }
    EXPECT_EQ(num_eps, MAX_EPS);
    EXPECT_TRUE(Log::take("UCX_XRCINLINE_MAX_NUM_EPS"));
}

// Unlike the time taken, this does not depend on how busy the machine is.
bool has_to_wait(const std::function<void()> &action)
{
    rusage before, after;

    getrusage(RUSAGE_THREAD, &before);
    action();
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_nvcsw > before.ru_nvcsw;
}

MEMORY_TEST(Threads, OneThatWaitsForAPointerHoldsUpNoOther)
{
    drop_capabilities();
    Target            stopped(Kind::ALLOCATED, {}, forbid_tracing);
    Target            running(Kind::ALLOCATED);
    Entity            entity;
    uct_ep_h          ep = entity.connect(running.address);
    RemoteKey         awaited(entity, stopped.base, stopped.key);
    std::atomic<bool> has_returned = false;
    Deadline          deadline("calls beside a thread that waits");

    stopped.stop();
    std::thread waiter([&] {
        EXPECT_NE(awaited.pointer(), nullptr);
        has_returned = true;
    });

    // The pauses would let the waiter take any lock back.
    int num_held_up = 0;
    for (int i = 0; i < 100; ++i) {
        usleep(1000);
        num_held_up += has_to_wait([&] {
            RemoteKey same(entity, stopped.base, stopped.key);
            RemoteKey key(entity, running.base, running.key);
            char      byte = 'x';

            must_succeed(Access{ Access::PUT, Access::SHORT, 1 }.perform(
                    entity, ep, &byte, key.address, key.rkey));
            EXPECT_NE(key.pointer(), nullptr);
            entity.progress();
        });
    }

    EXPECT_LT(num_held_up, 25);
    EXPECT_FALSE(has_returned);
    stopped.resume();
    waiter.join();
}

} // namespace
