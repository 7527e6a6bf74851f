/* SPDX-License-Identifier: BSD-3-Clause */

#include "operations.h"

#include <poll.h>

void must_succeed(ucs_status_t status)
{
    if (status != UCS_OK) {
        throw std::runtime_error(ucs_status_string(status));
    }
}

size_t pack_string(void *dest, void *text)
{
    return static_cast<std::string *>(text)->copy(static_cast<char *>(dest),
                                                  std::string::npos);
}

void unpack_string(void *text, const void *data, size_t length)
{
    static_cast<std::string *>(text)->assign(static_cast<const char *>(data),
                                             length);
}

std::string pack_key(const Entity &owner, uct_mem_h memh)
{
    uct_md_attr_t attr;

    must_succeed(uct_md_query(owner.md, &attr));
    std::string packed(attr.rkey_packed_size, '\0');
    must_succeed(uct_md_mkey_pack(owner.md, memh, packed.data()));
    return packed;
}

uct_rkey_t unpack_key(const Entity &user, const std::string &packed)
{
    uct_rkey_bundle_t bundle;

    must_succeed(uct_rkey_unpack(user.component, packed.data(), &bundle));
    return bundle.rkey;
}

// Room is reserved so that even a short string is on the heap, and aligned.
Region::Region(const Entity &owner, const std::string &content) : md(owner.md)
{
    bytes.reserve(64);
    bytes = content;
    must_succeed(uct_md_mem_reg(md, bytes.data(), bytes.size(),
                                UCT_MD_MEM_ACCESS_ALL, &memh));
    rkey = unpack_key(owner, pack_key(owner, memh));
}

Region::~Region()
{
    EXPECT_EQ(uct_md_mem_dereg(md, memh), UCS_OK);
}

ucs_status_t Completion::wait(const Entity &entity, ucs_status_t started)
{
    if (started != UCS_INPROGRESS) {
        return started;
    }
    return entity.progress_until([&] { return count == 0; }) ?
                   status :
                   UCS_ERR_TIMED_OUT;
}

Pending::Pending(std::function<ucs_status_t()> action) :
    uct_pending_req_t{}, run(std::move(action))
{
    func = [](uct_pending_req_t *self) {
        return static_cast<Pending *>(self)->run();
    };
}

ucs_status_t
retry(const Entity &entity, const std::function<ucs_status_t()> &operation)
{
    ucs_status_t status;

    entity.progress_until([&] {
        status = operation();
        return status != UCS_ERR_NO_RESOURCE;
    });
    return status;
}

ucs_status_t flush(const Entity &entity, uct_ep_h ep)
{
    Completion comp;

    return comp.wait(entity,
                     retry(entity, [&] { return uct_ep_flush(ep, 0, &comp); }));
}

bool progress_until(const std::vector<const Entity *> &entities,
                    const std::function<bool()>       &condition)
{
    return eventually([&] {
        for (const Entity *entity : entities) {
            entity->progress();
        }
        return condition();
    });
}

void stream(const Entity &sender, uct_ep_h ep, Entity &receiver, uint32_t count)
{
    auto          usual = receiver.handler;
    StreamChecker checker(receiver, STREAM_MAX_LENGTH);
    uint32_t      sent = 0;

    EXPECT_TRUE(progress_until(
            { &sender, &receiver },
            [&] {
                while ((sent < count) &&
                       (sender.try_send(ep,
                                        numbered(0, sent, STREAM_MAX_LENGTH)) ==
                        UCS_OK)) {
                    ++sent;
                }
                return checker.total == count;
            }))
            << "sent " << sent << ", received " << checker.total;
    receiver.handler = usual;
}

uint32_t use_up_credits(const Entity &sender, uct_ep_h ep, uint32_t stream)
{
    uint32_t sent = 0;

    EXPECT_EQ(sender.send(ep, numbered(stream, sent++, STREAM_MAX_LENGTH)),
              UCS_OK);
    keep_doing(
            [&] {
                sender.progress();
                sent += sender.try_send(ep, numbered(stream, sent,
                                                     STREAM_MAX_LENGTH)) ==
                        UCS_OK;
            },
            0.3);
    return sent;
}

bool sleep_until(const Entity &entity, const std::function<bool()> &condition)
{
    pollfd event         = { -1, POLLIN, 0 };
    bool   slept_through = false;

    must_succeed(uct_iface_event_fd_get(entity.iface, &event.fd));
    return eventually([&] {
               while (entity.progress() > 0) {
               }
               if (condition()) {
                   return true;
               }
               if (uct_iface_event_arm(entity.iface, UCT_EVENT_RECV) ==
                   UCS_OK) {
                   slept_through = poll(&event, 1, 30000) == 0;
               }
               return slept_through;
           }) &&
           !slept_through;
}

std::string report_of(std::unique_ptr<Entity> &entity)
{
    testing::internal::CaptureStderr();
    entity.reset();
    return testing::internal::GetCapturedStderr();
}

testing::AssertionResult
contains(const std::string &text, const std::string &part)
{
    if (text.find(part) != std::string::npos) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "'" << part << "' is not in: " << text;
}
