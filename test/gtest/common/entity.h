/* SPDX-License-Identifier: BSD-3-Clause */

// An xrcinline interface with its worker, used through UCT's public API.

#ifndef TEST_ENTITY_H_
#define TEST_ENTITY_H_

#include "process.h"

#include <map>
#include <ucs/config/types.h>
#include <uct/api/uct.h>

using Settings = std::map<std::string, std::string>;

// The smallest queue that the settings allow
extern const Settings TINY_QUEUE;

// Collects UCX's warnings and errors. Any that a test does not take fail it.
class Log {
public:
    static void start();
    // Whether everything logged so far is one message with this text
    static testing::AssertionResult take(const std::string &text);
    static void                     expect_silence();
    // All that was logged so far, a line each
    static std::string take_all();
    // Collect the less severe messages too, down to this level.
    static void listen_to(ucs_log_level_t level);
};

class UctTest : public testing::Test {
protected:
    void SetUp() override
    {
        Log::start();
    }

    void TearDown() override
    {
        Log::expect_silence();
    }
};

struct Address {
    unsigned char device[64];
    unsigned char iface[64];
};

class Entity {
public:
    static constexpr uint8_t AM_ID = 7;

    // What new entities open
    static inline std::string device = "memory";

    using Handler = std::function<ucs_status_t(char *data, size_t length,
                                               unsigned flags)>;
    using Tweak   = std::function<void(uct_iface_params_t &)>;

    explicit Entity(const Settings &settings = {}, const Tweak &tweak = {});
    // Another worker and interface on a domain, which must outlive them
    explicit Entity(uct_md_h domain);
    Entity(const Entity &) = delete;
    ~Entity();

    // Replace the interface with a new one, on the same domain.
    ucs_status_t reopen(const Settings &settings);

    Address address() const;
    bool    can_reach(const Address &peer) const;

    ucs_status_t try_connect(const Address &peer, uct_ep_h *ep) const;
    uct_ep_h     connect(const Address &peer) const;

    unsigned progress() const;
    bool     progress_until(const std::function<bool()> &condition) const;

    // Short if it fits, or else bcopy
    ucs_status_t try_send(uct_ep_h ep, const std::string &message) const;
    // Repeats try_send() until there are resources
    ucs_status_t send(uct_ep_h ep, const std::string &message) const;

    static ucs_status_t try_short(uct_ep_h ep, const std::string &message);
    static ucs_status_t try_bcopy(uct_ep_h ep, const std::string &message);

    ucs_status_t             status; // of opening the domain and the interface
    uct_component_h          component;
    uct_md_h                 md     = nullptr;
    ucs_async_context_t     *async  = nullptr;
    uct_worker_h             worker = nullptr;
    uct_iface_h              iface  = nullptr;
    uct_iface_attr_t         attr   = {};
    Handler                  handler; // by default, appends to received
    std::vector<std::string> received;
    std::vector<std::pair<uct_ep_h, ucs_status_t>> failures;

private:
    void create_worker();
    // Takes out the settings that are the domain's
    ucs_status_t open_md(Settings &settings);
    ucs_status_t open_iface(const Settings &settings, const Tweak &tweak);
    void         start();

    bool owns_md = true;
};

// Bytes that differ with the seed and with the position
std::string pattern(size_t length, uint64_t seed);

// Numbered messages of varied lengths from one endpoint
std::string numbered(uint32_t stream, uint32_t number, size_t max_length);

// Takes an entity's messages, and checks each stream's order and every byte
class StreamChecker {
public:
    StreamChecker(Entity &receiver, size_t max_length);

    std::map<uint32_t, uint32_t> counts;
    size_t                       total = 0;
};

#endif
