/* SPDX-License-Identifier: BSD-3-Clause */

// How many descriptors we take, which ones, and what happens with too few.

#include "access.h"

#include <fcntl.h>

extern "C" {
#include <uct/ib/xrcinline/base/compat.h>
}

namespace {

size_t count_descriptors()
{
    return list_folder("/proc/self/fd").size();
}

void pack_revocable_key(const Entity &entity, uct_mem_h memh)
{
    char key[256];

    must_succeed(uct_xrcinline_compat_pack_key(entity.md, memh, 1, key));
}

int event_descriptor(const Entity &entity)
{
    int fd;

    must_succeed(uct_iface_event_fd_get(entity.iface, &fd));
    return fd;
}

DEVICE_TEST(Descriptors, TheEventDescriptorIsClosedOnExec)
{
    Entity entity;

    EXPECT_EQ(fcntl(event_descriptor(entity), F_GETFD), FD_CLOEXEC);
}

// In each of these, a first entity makes UCX open its own descriptors.
MEMORY_TEST(Descriptors, NoneTakesTheNumberOfAClosedStandardStream)
{
    Target target(Kind::ALLOCATED);
    Entity first;

    close(STDIN_FILENO);
    close(STDERR_FILENO);

    Initiator  from(target);
    Allocation memory(from, 4096);

    pack_revocable_key(from, memory.memh);
    must_succeed(from.send(from.ep, "attached"));
    must_succeed(from.put(0, { "mapped" }));
    EXPECT_GT(event_descriptor(from), STDERR_FILENO);
    EXPECT_EQ(fcntl(STDIN_FILENO, F_GETFD), -1);
    EXPECT_EQ(fcntl(STDERR_FILENO, F_GETFD), -1);
}

MEMORY_TEST(Descriptors, SixForAnInterfaceNoneForAPeerAndOneForAnAllocation)
{
    Target target(Kind::ALLOCATED);
    Entity first;
    size_t usual = count_descriptors();
    Entity entity(first.md);

    event_descriptor(entity);
    size_t with_interface = count_descriptors();
    EXPECT_LE(with_interface, usual + 6);

    RemoteKey key(entity, target.base, target.key);
    must_succeed(entity.send(entity.connect(target.address), "attached"));
    EXPECT_NE(key.pointer(), nullptr);
    EXPECT_EQ(count_descriptors(), with_interface);

    // The domain takes up to three.
    std::list<Allocation> allocations;
    pack_revocable_key(entity, allocations.emplace_back(entity, 4096).memh);
    size_t with_one = count_descriptors();
    EXPECT_LE(with_one, with_interface + 3 + 1);

    while (allocations.size() < 11) {
        allocations.emplace_back(entity, 4096);
    }
    EXPECT_EQ(count_descriptors(), with_one + 10);
    allocations.clear();
    EXPECT_EQ(count_descriptors(), with_one - 1);
}

MEMORY_TEST(Descriptors, WhicheverAnInterfaceLacksTheErrorNamesTheLimit)
{
    Entity       first;
    size_t       usual  = count_descriptors();
    ucs_status_t status = UCS_ERR_IO_ERROR;

    for (rlim_t limit = 3; (status != UCS_OK) && (limit < 1024); ++limit) {
        {
            Limit  few(RLIMIT_NOFILE, limit);
            Entity entity(first.md);
            int    fd;

            status = entity.status;
            if (status == UCS_OK) {
                status = uct_iface_event_fd_get(entity.iface, &fd);
            }
        }
        if (status != UCS_OK) {
            EXPECT_TRUE(contains(Log::take_all(), "ulimit -n"));
        }
        EXPECT_EQ(count_descriptors(), usual);
    }
    EXPECT_EQ(status, UCS_OK);
}

} // namespace
