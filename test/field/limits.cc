/* SPDX-License-Identifier: BSD-3-Clause */

// The memory device's stated limits, from both sides of each.

#include "access.h"

#include <filesystem>
#include <fstream>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

namespace {

void expect_refusal(ssize_t status, size_t limit)
{
    EXPECT_EQ(status, UCS_ERR_INVALID_PARAM);
    EXPECT_TRUE(Log::take(" " + std::to_string(limit)));
}

MEMORY_TEST(Limits, AMessageHasUpToSegSize)
{
    Entity    entity(Settings{ { "SEG_SIZE", "5000" } });
    uct_ep_h  ep = entity.connect(entity.address());
    Region    bytes(entity, pattern(5001, 1));
    uct_iov_t whole = bytes.iov(0, 5001);

    EXPECT_EQ(entity.attr.cap.am.max_bcopy, 5000U);
    must_succeed(entity.send(ep, bytes.bytes.substr(0, 5000)));
    expect_refusal(uct_ep_am_zcopy(ep, Entity::AM_ID, nullptr, 0, &whole, 1, 0,
                                   nullptr),
                   5000);
    ASSERT_TRUE(
            entity.progress_until([&] { return !entity.received.empty(); }));
    EXPECT_TRUE(entity.received[0] == bytes.bytes.substr(0, 5000));
}

MEMORY_TEST(Limits, AShortOrBcopyAccessHasUpTo32KiB)
{
    constexpr size_t MOST = 32768;

    for (Kind kind : { Kind::ALLOCATED, Kind::PRIVATE }) {
        Target    target(kind);
        Initiator from(target);

        target.tell("work");
        for (auto form : { Access::SHORT, Access::BCOPY }) {
            std::string out = pattern(MOST, form), in(MOST + 1, '?');

            must_succeed(Access{ Access::PUT, form, MOST }.perform(from,
                                                                   out.data()));
            must_succeed(
                    Access{ Access::GET, form, MOST }.perform(from, in.data()));
            EXPECT_TRUE(in == out + '?');
            expect_refusal(Access{ Access::GET, form, MOST + 1 }.perform(
                                   from, in.data()),
                           MOST);
        }

        // A pack callback that wrote more would already have overrun.
        std::string longer(MOST + 1, 'x');
        EXPECT_EQ(from.attr.cap.put.max_bcopy, MOST);
        expect_refusal(Access{ Access::PUT, Access::SHORT, MOST + 1 }.perform(
                               from, longer.data()),
                       MOST);
    }
}

MEMORY_TEST(Limits, AScatterListHasUpTo16EntriesOfAnyLength)
{
    Target                 target(Kind::PRIVATE);
    Initiator              from(target);
    char                   byte = 'x';
    std::vector<uct_iov_t> iov(17, { &byte, 1, nullptr, 0, 1 });

    target.tell("work");
    EXPECT_EQ(from.put(0, std::vector<std::string>(16, "a")), UCS_OK);
    EXPECT_EQ(from.get(0, std::vector<size_t>(16, 1)), std::string(16, 'a'));
    for (auto *operation : { uct_ep_put_zcopy, uct_ep_get_zcopy }) {
        expect_refusal(operation(from.ep, iov.data(), iov.size(), from.base,
                                 from.key.rkey, nullptr),
                       16);
    }
    EXPECT_GE(from.attr.cap.put.max_zcopy, size_t(1) << 47);
    EXPECT_GE(from.attr.cap.get.max_zcopy, size_t(1) << 47);
}

MEMORY_TEST(Limits, TheFoldersPathHasUpTo80Bytes)
{
    Folder      folder;
    std::string path = std::filesystem::canonical(folder.path).string() + "/";

    path.resize(80, 'd');
    ASSERT_EQ(mkdir(path.c_str(), 0700), 0);
    {
        Entity a(Settings{ { "SHM_DIR", path } }),
                b(Settings{ { "SHM_DIR", path } });

        stream(a, a.connect(b.address()), b, 10);
    }

    path += 'd';
    ASSERT_EQ(mkdir(path.c_str(), 0700), 0);
    expect_refusal(Entity(Settings{ { "SHM_DIR", path } }).status, 80);
}

MEMORY_TEST(Limits, AKilledProcessLeavesThreeEmptySocketsUntilTheNextJob)
{
    Folder         folder;
    const Settings settings = { { "SHM_DIR", folder.path } };

    Target(Kind::ALLOCATED, settings).kill();
    EXPECT_LE(list_folder(folder.path).size(), 3U);
    for (const auto &name : list_folder(folder.path)) {
        EXPECT_TRUE(std::filesystem::is_socket(folder.path + "/" + name));
    }

    EXPECT_EQ(Entity(settings).status, UCS_OK);
    EXPECT_EQ(list_folder(folder.path), std::vector<std::string>());
}

// Show this process alone the setting for strict overcommit.
bool feign_strict_overcommit(const Folder &folder)
{
    const std::string file = folder.path + "/overcommit_memory";

    std::ofstream(file) << "2\n";
    must_unshare(CLONE_NEWNS);
    return mount(file.c_str(), "/proc/sys/vm/overcommit_memory", nullptr,
                 MS_BIND, nullptr) == 0;
}

bool may_feign_strict_overcommit()
{
    Folder folder;

    return may_unshare(CLONE_NEWNS) &&
           Child([&](Channel &) {
               _exit(!feign_strict_overcommit(folder));
           }).succeeded();
}

MEMORY_TEST_IF(Limits, UnderStrictOvercommitASegmentHasAllItsPagesAtOnce,
               may_feign_strict_overcommit(),
               "this system does not allow a private mount")
{
    Folder folder;

    EXPECT_TRUE(Child([&](Channel &) {
                    ASSERT_TRUE(feign_strict_overcommit(folder));
                    Entity     entity;
                    Allocation memory(entity, MIB);
                    size_t     segments = 0;

                    for (const auto &name : list_folder("/proc/self/fd")) {
                        const std::string path = "/proc/self/fd/" + name;
                        std::error_code   gone;
                        struct stat       info;

                        if (contains(std::filesystem::read_symlink(path, gone),
                                     "memfd:xrcinline")) {
                            ASSERT_EQ(stat(path.c_str(), &info), 0);
                            EXPECT_GE(info.st_blocks * 512, info.st_size);
                            ++segments;
                        }
                    }
                    EXPECT_GE(segments, 2U);
                }).succeeded());
}

} // namespace
