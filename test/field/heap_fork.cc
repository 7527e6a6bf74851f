/* SPDX-License-Identifier: BSD-3-Clause */

// fork() and its kin, with the shared heap.

#include "heap.h"

#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <pty.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>

namespace {

bool child_sees(const Block &block, char byte)
{
    return Child([&](Channel &) { EXPECT_TRUE(block.holds_only(byte)); })
            .succeeded();
}

HEAP_TEST(Fork, EachSideSeesOnlyItsOwnWrites)
{
    Entity entity;
    Block  block(3 * MIB, 'b');
    Child  child([&](Channel &parent) {
        parent.receive();
        EXPECT_TRUE(block.holds_only('b'));
        EXPECT_EQ(heap_bytes("Size") + heap_memory(), 0U);
        block.fill('c');
        free(block.bytes);
        EXPECT_FALSE(is_in_heap(Block(MIB, 'n').bytes));
    });

    block.fill('p');
    child.send();
    EXPECT_TRUE(child.succeeded());
    EXPECT_TRUE(block.holds_only('p'));
    EXPECT_TRUE(is_in_heap(block.bytes));
}

HEAP_TEST(Fork, SoItIsWhenTheCLibraryForks)
{
    Entity entity;
    Block  block(MIB, 'b');
    int    terminal, status;
    pid_t  child = forkpty(&terminal, nullptr, nullptr, nullptr);

    if (child == 0) {
        block.fill('c');
        _exit(EXIT_SUCCESS);
    }
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(block.holds_only('b'));
}

char *handlers_block;

// As a library does whose constructor runs before the heap's
void register_handlers_early()
{
    pthread_atfork([] { handlers_block && (handlers_block[0] = 'b'); },
                   [] { handlers_block && (handlers_block[1] = 'p'); },
                   [] { handlers_block && (handlers_block[2] = 'c'); });
}

__attribute__((section(".preinit_array"),
               used)) void (*const early_call)() = register_handlers_early;

HEAP_TEST(Fork, OtherForkHandlersWriteToTheirOwnSide)
{
    Entity entity;
    Block  block(MIB, '.');

    handlers_block = block.bytes;
    EXPECT_TRUE(Child([&](Channel &) {
                    EXPECT_EQ(block.view().substr(0, 3), "b.c");
                }).succeeded());
    EXPECT_EQ(block.view().substr(0, 3), "bp.");
}

HEAP_TEST(Fork, TheChildSeesNoLaterWriteOfAnotherThread)
{
    Entity entity;
    Block  block(20 * MIB, 0);
    auto  *in_heap =
            reinterpret_cast<volatile long *>(block.page() + (19 * MIB));
    std::atomic<long> in_private = 0;
    std::atomic<bool> is_over    = false;
    std::thread       writer([&] {
        while (!is_over) {
            *in_heap = ++in_private;
        }
    });

    for (int round = 0; round < 5; ++round) {
        EXPECT_TRUE(Child([&](Channel &) {
                        EXPECT_LE(long(*in_heap), in_private);
                    }).succeeded());
    }
    is_over = true;
    writer.join();
}

HEAP_TEST(Fork, UntouchedPagesAreNotCopied)
{
    Entity entity;
    auto  *block  = static_cast<char *>(calloc(2048, MIB));
    size_t before = heap_memory() + status_bytes("RssAnon");

    block[1500 * MIB] = 't';
    EXPECT_TRUE(Child([&](Channel &) {
                    EXPECT_LT(status_bytes("RssAnon"), before + (4 * MIB));
                    EXPECT_EQ(block[1500 * MIB], 't');
                }).succeeded());
    EXPECT_LT(heap_memory(), before + (4 * MIB));
    free(block);
}

HEAP_TEST(Fork, TheChildKeepsProtectedPagesAndTheirProtection)
{
    Entity entity;
    Block  block(MIB, 'g');

    ASSERT_EQ(mprotect(block.page(), page_size(), PROT_NONE), 0);
    EXPECT_TRUE(Child([&](Channel &) {
                    Limit no_core(RLIMIT_CORE, 0);

                    signal(SIGSEGV, SIG_DFL);
                    block.fill('c');
                }).died_of(SIGSEGV));
    EXPECT_TRUE(Child([&](Channel &) {
                    ASSERT_EQ(mprotect(block.page(), page_size(), PROT_READ),
                              0);
                    EXPECT_TRUE(block.holds_only('g'));
                }).succeeded());
}

HEAP_TEST(Fork, ItWorksAfterTheProgramHasReplacedTheHeapsDescriptor)
{
    const std::string label = "xrcinline heap";
    std::error_code   error;

    std::ignore = Entity().status;
    Block block(MIB, 'd');
    FILE *other = tmpfile();

    for (const auto &name : list_folder("/proc/self/fd")) {
        if (std::filesystem::read_symlink("/proc/self/fd/" + name, error)
                    .string()
                    .find(label) != std::string::npos) {
            dup2(fileno(other), std::stoi(name));
        }
    }
    ASSERT_EQ(heap_memory(), 0U);
    EXPECT_TRUE(child_sees(block, 'd'));
}

void expect_refused_fork(const std::string &cause)
{
    EXPECT_TRUE(contains(errors_of([] {
                             pid_t child = fork();

                             if (child == 0) {
                                 _exit(EXIT_SUCCESS);
                             }
                             EXPECT_EQ(errno, ENOMEM);
                             EXPECT_EQ(child, -1);
                         }),
                         cause));
    EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a child is left";
}

HEAP_TEST(Fork, ItFailsIfTheCopyCannotBeMappedAndSystemStillWorks)
{
    Entity entity;
    Block  block(64 * MIB, 'm');
    {
        Limit limit(RLIMIT_AS, address_space() + (32 * MIB));

        expect_refused_fork("no memory for it");

        // NOLINTNEXTLINE(cert-env33-c)
        EXPECT_EQ(system("! ls -l /proc/$$/fd | grep -q memfd"), 0);
    }
    EXPECT_TRUE(child_sees(block, 'm'));
}

// The kernel's files are stood in for, so that no memory has to run out.
HEAP_TEST_IF(Fork, ItFailsIfTheMachineOrAControlGroupHasNoRoom,
             may_unshare(CLONE_NEWNS), "user namespaces are not allowed")
{
    Folder folder;
    auto   set = [&](const std::string &name, const std::string &text) {
        std::filesystem::create_directories(
                  std::filesystem::path(folder.path + name).parent_path());
        std::ofstream(folder.path + name) << text;
    };
    auto mib = [](size_t count) { return std::to_string(count * MIB) + "\n"; };

    set("/meminfo", "MemAvailable: 10000 kB\nSwapFree: 10000 kB\n");
    set("/cgroup", "4:memory:/job/step\n0::/job/step\n");
    set("/groups/job/step/memory.max", "max\n");
    set("/groups/job/memory.current", mib(90));
    set("/groups/memory/job/memory.usage_in_bytes", mib(90));
    must_unshare(CLONE_NEWNS);
    mount_over("/proc/meminfo", folder.path + "/meminfo");
    mount_over("/proc/self/cgroup", folder.path + "/cgroup");
    mount_over("/sys/fs/cgroup", folder.path + "/groups");

    Entity entity;
    Block  block(24 * MIB, 'r');

    expect_refused_fork("no memory for it");
    set("/meminfo", "MemAvailable: 10000 kB\nSwapFree: 90000 kB\n");
    EXPECT_TRUE(child_sees(block, 'r'));

    set("/groups/job/memory.max", mib(100));
    expect_refused_fork("no memory for it");
    set("/groups/job/memory.stat", "anon 1\ninactive_file " + mib(50));
    EXPECT_TRUE(child_sees(block, 'r'));

    set("/groups/memory/job/memory.limit_in_bytes", mib(100));
    expect_refused_fork("no memory for it");
    set("/groups/memory/job/memory.stat",
        "rss 1\ntotal_active_file " + mib(50));
    EXPECT_TRUE(child_sees(block, 'r'));
}

// Each reading of the file gets the next answer.
HEAP_TEST_IF(Fork, ItFailsIfOthersTakeTheRoomDuringTheCopy,
             may_unshare(CLONE_NEWNS), "user namespaces are not allowed")
{
    Folder            folder;
    const std::string path = folder.path + "/meminfo";

    ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
    must_unshare(CLONE_NEWNS);
    mount_over("/proc/meminfo", path);
    Entity entity;
    Block  block(100 * MIB, 'r');
    std::thread([=] {
        signal(SIGPIPE, SIG_IGN);
        for (const char *text :
             { "MemAvailable: 900000 kB\n", "MemAvailable: 000009 kB\n" }) {
            int fd = open(path.c_str(), O_WRONLY);

            EXPECT_GT(write(fd, text, strlen(text)), 0);
            close(fd);
            usleep(100000);
        }
    }).detach();

    expect_refused_fork("no memory for it");
}

// The C library's fork() takes the lock of its list of streams.
HEAP_TEST(Fork, ItWaitsForAThreadThatAllocatesWithAStreamLocked)
{
    Entity entity;
    Block  block(MIB, 's');
    FILE  *stream = tmpfile();

    flockfile(stream);
    std::thread flusher([] { fflush(nullptr); });
    usleep(100000);
    std::thread forker([&] {
        pid_t child = fork();

        if (child == 0) {
            _exit(EXIT_SUCCESS);
        }
        EXPECT_EQ(waitpid(child, nullptr, 0), child);
    });
    usleep(100000);

    Block other(20 * MIB, 'n');
    funlockfile(stream);
    flusher.join();
    forker.join();
    EXPECT_TRUE(is_in_heap(other.bytes));
}

HEAP_TEST(Fork, NeitherItNorReallocIsAPointOfCancellation)
{
    Entity entity;
    int    steps = 0;

    std::thread([&] {
        void *block = memset(malloc(40 * MIB), 'c', 40 * MIB);

        pthread_cancel(pthread_self());
        block = realloc(block, 400 * MIB);
        ++steps;
        if (fork() == 0) {
            _exit(EXIT_SUCCESS);
        }
        ++steps;
        free(block);
    }).join();

    int status = -1;
    EXPECT_EQ(steps, 2);
    EXPECT_GT(wait(&status), 0);
    EXPECT_EQ(status, 0);
}

// A child writes to the C library's record of that thread, on its stack.
HEAP_TEST(Fork, ItSparesAThreadWhoseStackIsABlock)
{
    static std::atomic<bool> is_over;
    Entity                   entity;
    Block                    stack(MIB, 0);
    pthread_attr_t           attr;
    pthread_t                thread;
    void                    *result = nullptr;

    pthread_attr_init(&attr);
    ASSERT_EQ(pthread_attr_setstack(&attr, stack.bytes, stack.size), 0);
    ASSERT_EQ(pthread_create(
                      &thread, &attr,
                      [](void *arg) {
                          while (!is_over) {
                              usleep(1000);
                          }
                          return arg;
                      },
                      &stack),
              0);

    EXPECT_TRUE(child_sees(Block(MIB, 'o'), 'o'));
    EXPECT_EQ(pthread_tryjoin_np(thread, nullptr), EBUSY);
    is_over = true;
    EXPECT_EQ(pthread_join(thread, &result), 0);
    EXPECT_EQ(result, &stack);
}

HEAP_TEST(Fork, ItWorksOnACoroutineWhoseStackIsABlock)
{
    Entity     entity;
    Block      stack(MIB, 0);
    ucontext_t outer, inner;

    getcontext(&inner);
    inner.uc_stack = { stack.bytes, 0, stack.size };
    inner.uc_link  = &outer;
    makecontext(
            &inner,
            [] {
                volatile int own    = 7;
                int          status = 0;
                pid_t        child  = fork();

                if (child == 0) {
                    own = own + 1;
                    _exit(own);
                }
                EXPECT_EQ(waitpid(child, &status, 0), child);
                EXPECT_EQ(WEXITSTATUS(status), 8);
                EXPECT_EQ(int(own), 7);
            },
            0);
    ASSERT_EQ(swapcontext(&outer, &inner), 0);
}

} // namespace
