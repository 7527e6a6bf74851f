/* SPDX-License-Identifier: BSD-3-Clause */

// Namespaces, limits and other users.

#include "fixture.h"

#include "../gtest/common/target.h"

#include <fstream>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace {

constexpr uid_t NOBODY = 65534;

#define NAMESPACE_TEST(name, flags) \
    void name##Body(); \
    TEST(MemoryContainers, name) \
    { \
        if (!may_unshare(flags)) { \
            GTEST_SKIP() << "this system does not allow these namespaces"; \
        } \
        isolated({}, name##Body); \
    } \
    void name##Body()

void exchange(Job &job, unsigned rank, const Settings &settings = {})
{
    Entity entity(settings);

    job.all_to_all(entity, rank, job.connect_all(entity, rank), 200);
}

NAMESPACE_TEST(EveryRankIsProcess1OfItsOwnNamespaces,
               CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNS)
{
    EXPECT_TRUE(Job(4, [](Job &job, unsigned rank) {
                    must_unshare(CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNS);
                    EXPECT_TRUE(Child([&](Channel &) {
                                    EXPECT_EQ(getpid(), 1);
                                    exchange(job, rank);
                                }).succeeded());
                }).succeeded());
}

NAMESPACE_TEST(NetworkNamespacesMeetInAFolder, CLONE_NEWNET)
{
    Folder folder;

    // Each by a path of its own, which later leads elsewhere
    EXPECT_TRUE(Job(4, [&](Job &job, unsigned rank) {
                    must_unshare(CLONE_NEWNET);
                    umask((rank == 0) ? 0777 : 0);
                    ASSERT_EQ(chdir(folder.path.c_str()), 0);
                    Entity entity(Settings{
                            { "SHM_DIR", (rank % 2) ? "." : folder.path } });
                    ASSERT_EQ(chdir("/"), 0);
                    job.all_to_all(entity, rank, job.connect_all(entity, rank),
                                   200);
                }).succeeded());
    EXPECT_EQ(list_folder(folder.path), std::vector<std::string>());
}

NAMESPACE_TEST(NetworkNamespacesThatShareNothingAreUnreachableWithTheReason,
               CLONE_NEWNET)
{
    Child  other([](Channel &parent) {
        must_unshare(CLONE_NEWNET);
        idle_receiver()(parent);
    });
    Entity entity;
    auto   address = other.get<Address>();

    Log::listen_to(UCS_LOG_LEVEL_DIAG);
    EXPECT_FALSE(entity.can_reach(address));
    EXPECT_FALSE(entity.can_reach(address));
    EXPECT_TRUE(Log::take(
            "another network namespace, or has another UCX_XRCINLINE_SHM_DIR"));
}

MEMORY_TEST(Containers, FilesOfKilledProcessesGoAndNoOthers)
{
    Folder   folder;
    Settings settings = { { "SHM_DIR", folder.path } };
    Child    earlier(idle_receiver(settings)), later(idle_receiver(settings));
    auto     address = (earlier.get<Address>(), later.get<Address>());

    // A domain has a file once it has memory to share. Only a later start
    // removes that.
    const size_t domain_files = has_shared_heap() ? 1 : 0;

    std::ofstream(folder.path + "/xrcinline-0123456789abcdef")
            << "not a socket";
    earlier.kill();
    {
        Entity entity(settings);

        EXPECT_EQ(list_folder(folder.path).size(), 5 + (2 * domain_files));
        uct_ep_h ep = entity.connect(address);
        send_stream(entity, ep, 0, 1);
        must_succeed(uct_ep_check(ep, 0, nullptr));
        later.kill();
        EXPECT_TRUE(
                sleep_until(entity, [&] { return !entity.failures.empty(); }));
    }
    EXPECT_EQ(list_folder(folder.path).size(), 1 + domain_files);
    EXPECT_EQ(Entity(settings).status, UCS_OK);
    EXPECT_EQ(list_folder(folder.path),
              std::vector<std::string>{ "xrcinline-0123456789abcdef" });
}

MEMORY_TEST(Containers, ABadFolderIsNamed)
{
    Folder      folder;
    std::string deep = folder.path + "/" + std::string(80, 'd');

    ASSERT_EQ(mkdir(deep.c_str(), 0700), 0);
    for (const std::string &path :
         { folder.path + "/missing", std::string("/dev/null"), deep }) {
        EXPECT_EQ(Entity(Settings{ { "SHM_DIR", path } }).status,
                  UCS_ERR_INVALID_PARAM);
        EXPECT_TRUE(Log::take("cannot use UCX_XRCINLINE_SHM_DIR=" + path));
    }

    Entity plain;
    EXPECT_EQ(Entity(Settings{ { "SHM_DIR", folder.path } }).status,
              UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(Log::take("give them all the same"));
}

MEMORY_TEST(Containers, NothingIsLockedUnderASmallMemlockLimit)
{
    const rlimit small = { 65536, 65536 };

    ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &small), 0);
    ASSERT_TRUE((getuid() != 0) || (setuid(NOBODY) == 0));

    Entity a, b;
    Region region(b, pattern(1 << 20, 1));

    stream(a, a.connect(b.address()), b, 2000);
    for (const char *kind : { "VmLck:", "VmPin:" }) {
        EXPECT_TRUE(contains(grep("/proc/self/status", kind).at(0), " 0 kB"));
    }
}

MEMORY_TEST(Containers, RunningOutOfAddressSpaceGivesTheBytesNeeded)
{
    const Settings huge = { { "SHM_LANES", "64" }, { "SHM_LANE_SIZE", "16m" } };
    Child          peer(idle_receiver(huge));
    Entity         entity;
    rlim_t         used =
            std::stoul(grep("/proc/self/status", "VmSize:").at(0).substr(7))
            << 10;
    const rlimit tight = { used + (256 << 20), RLIM_INFINITY };

    ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
    EXPECT_EQ(entity.send(entity.connect(peer.get<Address>()), "no room"),
              UCS_ERR_NO_MEMORY);
    EXPECT_TRUE(Log::take("cannot map the 111"));
    EXPECT_EQ(Entity(huge).status, UCS_ERR_NO_MEMORY);
    EXPECT_TRUE(Log::take("cannot create a receive queue of 111"));
}

TEST(MemoryContainers, AnotherUserIsRefusedAndMapsNothing)
{
    if (getuid() != 0) {
        GTEST_SKIP() << "only root can become another user";
    }

    isolated({}, [] {
        Target owner(Kind::ALLOCATED);

        ASSERT_EQ(setuid(NOBODY), 0);
        Initiator intruder(owner);
        size_t    own_bytes = mapped_bytes();
        void     *pointer;

        EXPECT_EQ(uct_rkey_ptr(intruder.component, &intruder.key, owner.base,
                               &pointer),
                  UCS_ERR_UNREACHABLE);
        EXPECT_EQ(intruder.put(0, { "intruder" }), UCS_ERR_REJECTED);
        EXPECT_TRUE(Log::take("another user"));
        EXPECT_EQ(intruder.send(intruder.ep, "intruder"), UCS_ERR_REJECTED);
        EXPECT_EQ(mapped_bytes(), own_bytes);
        EXPECT_TRUE(owner.holds(0, std::string(8, '\0')));

        // We may not kill it any more.
        owner.send("exit");
        EXPECT_TRUE(owner.succeeded());
    });
}

} // namespace
