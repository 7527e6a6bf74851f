/* SPDX-License-Identifier: BSD-3-Clause */

#include "access.h"

#include <csignal>
#include <cstring>

size_t page_size()
{
    static const size_t size = sysconf(_SC_PAGESIZE);

    return size;
}

bool holds_only(const void *bytes, size_t size, char byte)
{
    const char *first = static_cast<const char *>(bytes);

    return (size == 0) ||
           ((*first == byte) && (memcmp(first, first + 1, size - 1) == 0));
}

Pages::Pages(size_t length, char byte, Kind from) :
    kind(from), size(length),
    bytes(static_cast<char *>((kind == Kind::MALLOC) ?
                                      malloc(length) :
                                      mmap(nullptr, length,
                                           PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)))
{
    if ((bytes == MAP_FAILED) || (bytes == nullptr)) {
        throw std::bad_alloc();
    }
    fill(byte);
}

Pages::~Pages()
{
    if (kind == Kind::MALLOC) {
        free(bytes);
    } else {
        munmap(bytes, size);
    }
}

void Pages::fill(char byte) const
{
    memset(bytes, byte, size);
}

bool Pages::holds_only(char byte) const
{
    return ::holds_only(bytes, size, byte);
}

Allocation::Allocation(const Entity &owner, size_t size) :
    uct_allocated_memory_t{}
{
    const uct_alloc_method_t from_domain = UCT_ALLOC_METHOD_MD;
    uct_md_h                 domain      = owner.md;
    uct_mem_alloc_params_t   params      = {};

    params.field_mask = UCT_MEM_ALLOC_PARAM_FIELD_MDS;
    params.mds.mds    = &domain;
    params.mds.count  = 1;
    must_succeed(uct_mem_alloc(size, &from_domain, 1, &params, this));
}

Allocation::~Allocation()
{
    EXPECT_EQ(uct_mem_free(this), UCS_OK);
}

void Allocation::publish(const Entity &owner, const Channel &peer) const
{
    peer.put(address);
    peer.send(pack_key(owner, memh));
}

RemoteKey::RemoteKey(const Entity &user, uint64_t start,
                     const std::string &packed) :
    uct_rkey_bundle_t{},
    component(user.component), address(start)
{
    must_succeed(uct_rkey_unpack(component, packed.data(), this));
}

RemoteKey::RemoteKey(const Entity &user, const Channel &owner) :
    uct_rkey_bundle_t{}, component(user.component),
    address(owner.get<uint64_t>())
{
    must_succeed(uct_rkey_unpack(component, owner.receive().data(), this));
}

RemoteKey::~RemoteKey()
{
    uct_rkey_release(component, this);
}

char *RemoteKey::pointer()
{
    void *local;

    return (uct_rkey_ptr(component, this, address, &local) == UCS_OK) ?
                   static_cast<char *>(local) :
                   nullptr;
}

ucs_status_t Access::start(uct_ep_h ep, char *buffer, uint64_t address,
                           uct_rkey_t rkey, Completion &comp) const
{
    uct_iov_t iov  = { buffer, length, nullptr, 0, 1 };
    auto      pack = [](void *dest, void *arg) {
        const auto *source = static_cast<uct_iov_t *>(arg);

        memcpy(dest, source->buffer, source->length);
        return source->length;
    };
    auto unpack = [](void *dest, const void *data, size_t size) {
        memcpy(dest, data, size);
    };

    if (form == SHORT) {
        return (direction == PUT) ?
                       uct_ep_put_short(ep, buffer, length, address, rkey) :
                       uct_ep_get_short(ep, buffer, length, address, rkey);
    }
    if (form == ZCOPY) {
        return (direction == PUT) ?
                       uct_ep_put_zcopy(ep, &iov, 1, address, rkey, &comp) :
                       uct_ep_get_zcopy(ep, &iov, 1, address, rkey, &comp);
    }
    if (direction == GET) {
        return uct_ep_get_bcopy(ep, unpack, buffer, length, address, rkey,
                                &comp);
    }

    ssize_t packed = uct_ep_put_bcopy(ep, pack, &iov, address, rkey);
    return (packed < 0) ? ucs_status_t(packed) : UCS_OK;
}

ucs_status_t Access::perform(const Entity &entity, uct_ep_h ep, char *buffer,
                             uint64_t address, uct_rkey_t rkey) const
{
    Completion   comp;
    ucs_status_t status =
            comp.wait(entity, retry(entity, [&] {
                          return start(ep, buffer, address, rkey, comp);
                      }));

    return ((status == UCS_OK) && (direction == PUT)) ? flush(entity, ep) :
                                                        status;
}

ucs_status_t
Access::perform(const Initiator &from, char *buffer, size_t offset) const
{
    return perform(from, from.ep, buffer, from.base + offset, from.key.rkey);
}

std::string Access::name() const
{
    const char *const forms[] = { "short", "bcopy", "zcopy" };

    return std::string((direction == PUT) ? "put_" : "get_") + forms[form] +
           " of " + std::to_string(length) + " bytes";
}

std::vector<Access> every_access()
{
    std::vector<Access> all;

    for (auto direction : { Access::PUT, Access::GET }) {
        all.insert(all.end(), { { direction, Access::SHORT, 8 },
                                { direction, Access::BCOPY, 2000 },
                                { direction, Access::ZCOPY, 1000 },
                                { direction, Access::ZCOPY, 300000 },
                                { direction, Access::ZCOPY, LONGEST_ACCESS } });
    }
    return all;
}

void protect_until_touched(char *page, int protection, void (*on_touch)())
{
    static char *guarded;
    static void (*callback)();
    struct sigaction action = {};

    guarded             = page;
    callback            = on_touch;
    action.sa_flags     = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t *info, void *) {
        if (uintptr_t(info->si_addr) - uintptr_t(guarded) >= page_size()) {
            signal(SIGSEGV, SIG_DFL);
            return;
        }
        if (callback != nullptr) {
            callback();
        }
        mprotect(guarded, page_size(), PROT_READ | PROT_WRITE);
    };
    ASSERT_EQ(sigaction(SIGSEGV, &action, nullptr), 0);
    ASSERT_EQ(mprotect(page, page_size(), protection), 0);
}
