/* SPDX-License-Identifier: BSD-3-Clause */

#include "entity.h"

#include "operations.h"

#include <cstring>
#include <mutex>
#include <ucs/debug/log_def.h>

const Settings TINY_QUEUE = { { "SHM_LANES", "2" },
                              { "SHM_LANE_SIZE", "4k" },
                              { "SHM_LANE_BUFS", "1" },
                              { "SHM_KEEP_BUFS", "0" } };

namespace {

std::mutex               log_lock; // UCX's async thread logs too
std::vector<std::string> logged;
ucs_log_level_t          least_severe = UCS_LOG_LEVEL_WARN;

std::vector<std::string> take_logged()
{
    std::lock_guard guard(log_lock);

    return std::exchange(logged, {});
}

ucs_log_func_rc_t
collect(const char *, unsigned, const char *, ucs_log_level_t level,
        const ucs_log_component_config_t *, const char *format, va_list args)
{
    char text[1024];

    if ((level == UCS_LOG_LEVEL_FATAL) || (level > least_severe)) {
        return UCS_LOG_FUNC_RC_CONTINUE;
    }

    vsnprintf(text, sizeof(text), format, args);
    std::lock_guard guard(log_lock);
    logged.emplace_back(text);
    return UCS_LOG_FUNC_RC_STOP;
}

// Later releases of UCX want the prefix.
ucs_status_t modify(void *config, const std::string &name, const char *value)
{
    ucs_status_t status = uct_config_modify(config, name.c_str(), value);

    return (status == UCS_ERR_NO_ELEM) ?
                   uct_config_modify(config, ("XRCINLINE_" + name).c_str(),
                                     value) :
                   status;
}

uct_component_h find_component()
{
    uct_component_h     *components;
    uct_component_h      found = nullptr;
    uct_component_attr_t attr;
    unsigned             count;

    must_succeed(uct_query_components(&components, &count));
    for (unsigned i = 0; i < count; ++i) {
        attr.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME;
        must_succeed(uct_component_query(components[i], &attr));
        if (strcmp(attr.name, "xrcinline") == 0) {
            found = components[i];
        }
    }

    uct_release_component_list(components);
    must_succeed(found ? UCS_OK : UCS_ERR_NO_DEVICE);
    return found;
}

} // namespace

void Log::start()
{
    static const bool pushed = (ucs_log_push_handler(collect), true);

    (void)pushed;
    take_logged();
}

void Log::listen_to(ucs_log_level_t level)
{
    least_severe                            = level;
    ucs_global_opts.log_component.log_level = level;
}

std::string Log::take_all()
{
    std::string all;

    for (const auto &message : take_logged()) {
        all += message + '\n';
    }
    return all;
}

testing::AssertionResult Log::take(const std::string &text)
{
    auto messages = take_logged();

    if ((messages.size() == 1) &&
        (messages[0].find(text) != std::string::npos)) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << testing::PrintToString(messages);
}

void Log::expect_silence()
{
    EXPECT_EQ(take_logged(), std::vector<std::string>());
}

Entity::Entity(const Settings &settings, const Tweak &tweak) :
    component(find_component())
{
    Settings rest = settings;

    create_worker();
    status = open_md(rest);
    if (status == UCS_OK) {
        status = open_iface(rest, tweak);
    }
}

Entity::Entity(uct_md_h domain) :
    component(find_component()), md(domain), owns_md(false)
{
    create_worker();
    status = open_iface({}, {});
}

void Entity::create_worker()
{
    handler = [this](char *data, size_t length, unsigned) {
        received.emplace_back(data, length);
        return UCS_OK;
    };

    must_succeed(
            ucs_async_context_create(UCS_ASYNC_MODE_THREAD_SPINLOCK, &async));
    must_succeed(uct_worker_create(async, UCS_THREAD_MODE_SINGLE, &worker));
}

ucs_status_t Entity::reopen(const Settings &settings)
{
    uct_iface_close(iface);
    return status = open_iface(settings, {});
}

void Entity::start()
{
    auto on_message = [](void *self, void *data, size_t length,
                         unsigned flags) {
        return static_cast<Entity *>(self)->handler(static_cast<char *>(data),
                                                    length, flags);
    };

    must_succeed(uct_iface_query(iface, &attr));
    must_succeed(uct_iface_set_am_handler(iface, AM_ID, on_message, this, 0));
    uct_iface_progress_enable(iface, UCT_PROGRESS_SEND | UCT_PROGRESS_RECV);
}

Entity::~Entity()
{
    if (status == UCS_OK) {
        uct_iface_close(iface);
    }
    uct_worker_destroy(worker);
    ucs_async_context_destroy(async);
    if (owns_md && (md != nullptr)) {
        uct_md_close(md);
    }
}

ucs_status_t Entity::open_md(Settings &settings)
{
    auto             name   = (device == "memory") ? "xrcinline" :
                                                     device.substr(0, device.find(':'));
    ucs_status_t     result = UCS_OK;
    uct_md_config_t *config;

    must_succeed(uct_md_config_read(component, nullptr, nullptr, &config));
    for (const char *key : { "SHM_DIR", "SOURCE_ADDRESS", "GID_INDEX", "PKEY",
                             "XRC_DOMAIN", "RCACHE" }) {
        if (auto setting = settings.extract(key);
            setting && (result == UCS_OK)) {
            result = modify(config, key, setting.mapped().c_str());
        }
    }
    if (result == UCS_OK) {
        result = uct_md_open(component, name.c_str(), config, &md);
    }

    uct_config_release(config);
    return result;
}

ucs_status_t Entity::open_iface(const Settings &settings, const Tweak &tweak)
{
    uct_iface_params_t  params = {};
    ucs_status_t        result = UCS_OK;
    uct_iface_config_t *config;

    params.field_mask = UCT_IFACE_PARAM_FIELD_OPEN_MODE |
                        UCT_IFACE_PARAM_FIELD_DEVICE |
                        UCT_IFACE_PARAM_FIELD_ERR_HANDLER |
                        UCT_IFACE_PARAM_FIELD_ERR_HANDLER_ARG;
    params.open_mode            = UCT_IFACE_OPEN_MODE_DEVICE;
    params.mode.device.tl_name  = "xrcinline";
    params.mode.device.dev_name = device.c_str();
    params.err_handler_arg      = this;
    params.err_handler = [](void *self, uct_ep_h ep, ucs_status_t failure) {
        static_cast<Entity *>(self)->failures.emplace_back(ep, failure);
        return UCS_OK;
    };
    if (tweak) {
        tweak(params);
    }

    must_succeed(uct_md_iface_config_read(md, "xrcinline", nullptr, nullptr,
                                          &config));
    for (const auto &[name, value] : settings) {
        if (result == UCS_OK) {
            result = modify(config, name, value.c_str());
        }
    }
    if (result == UCS_OK) {
        result = uct_iface_open(md, worker, &params, config, &iface);
    }
    if (result == UCS_OK) {
        start();
    }

    uct_config_release(config);
    return result;
}

Address Entity::address() const
{
    Address ours = {};

    must_succeed(uct_iface_get_device_address(
            iface, (uct_device_addr_t *)ours.device));
    must_succeed(uct_iface_get_address(iface, (uct_iface_addr_t *)ours.iface));
    return ours;
}

bool Entity::can_reach(const Address &peer) const
{
    return uct_iface_is_reachable(iface, (const uct_device_addr_t *)peer.device,
                                  (const uct_iface_addr_t *)peer.iface);
}

ucs_status_t Entity::try_connect(const Address &peer, uct_ep_h *ep) const
{
    uct_ep_params_t params = {};

    params.field_mask = UCT_EP_PARAM_FIELD_IFACE | UCT_EP_PARAM_FIELD_DEV_ADDR |
                        UCT_EP_PARAM_FIELD_IFACE_ADDR;
    params.iface      = iface;
    params.dev_addr   = (const uct_device_addr_t *)peer.device;
    params.iface_addr = (const uct_iface_addr_t *)peer.iface;
    return uct_ep_create(&params, ep);
}

uct_ep_h Entity::connect(const Address &peer) const
{
    uct_ep_h ep;

    must_succeed(try_connect(peer, &ep));
    return ep;
}

unsigned Entity::progress() const
{
    return uct_worker_progress(worker);
}

bool Entity::progress_until(const std::function<bool()> &condition) const
{
    return eventually([&] {
        while (!condition()) {
            if (progress() == 0) {
                return false;
            }
        }
        return true;
    });
}

ucs_status_t Entity::try_short(uct_ep_h ep, const std::string &message)
{
    uint64_t header;

    memcpy(&header, message.data(), sizeof(header));
    return uct_ep_am_short(ep, AM_ID, header, message.data() + sizeof(header),
                           message.size() - sizeof(header));
}

ucs_status_t Entity::try_bcopy(uct_ep_h ep, const std::string &message)
{
    auto pack = [](void *dest, void *arg) {
        return static_cast<std::string *>(arg)->copy(static_cast<char *>(dest),
                                                     std::string::npos);
    };
    ssize_t length = uct_ep_am_bcopy(ep, AM_ID, pack, (void *)&message, 0);

    if (length < 0) {
        return ucs_status_t(length);
    }
    EXPECT_EQ(size_t(length), message.size());
    return UCS_OK;
}

ucs_status_t Entity::try_send(uct_ep_h ep, const std::string &message) const
{
    return ((message.size() >= sizeof(uint64_t)) &&
            (message.size() <= attr.cap.am.max_short)) ?
                   try_short(ep, message) :
                   try_bcopy(ep, message);
}

ucs_status_t Entity::send(uct_ep_h ep, const std::string &message) const
{
    ucs_status_t result;

    progress_until([&] {
        result = try_send(ep, message);
        return result != UCS_ERR_NO_RESOURCE;
    });
    return result;
}

std::string pattern(size_t length, uint64_t seed)
{
    std::string bytes(length, '\0');

    for (char &byte : bytes) {
        seed = (seed * 6364136223846793005U) + 1442695040888963407U;
        byte = char(seed >> 56);
    }
    return bytes;
}

std::string numbered(uint32_t stream, uint32_t number, size_t max_length)
{
    uint64_t label = (uint64_t(stream) << 32) | number;
    uint64_t hash  = (label * 0x9e3779b97f4a7c15U) >> 32;
    // Spread over the orders of magnitude, so that every send path is used
    size_t      spread = (max_length - sizeof(label)) >> (hash % 12);
    std::string message =
            pattern(sizeof(label) + ((hash / 12) % (spread + 1)), label);

    memcpy(message.data(), &label, sizeof(label));
    return message;
}

StreamChecker::StreamChecker(Entity &receiver, size_t max_length)
{
    receiver.handler = [this, max_length](char *data, size_t length, unsigned) {
        uint64_t label;

        memcpy(&label, data, sizeof(label));
        uint32_t stream = label >> 32;
        uint32_t number = counts[stream]++;

        EXPECT_EQ(uint32_t(label), number) << "stream " << stream;
        EXPECT_TRUE(std::string(data, length) ==
                    numbered(stream, number, max_length));
        ++total;
        return UCS_OK;
    };
}
