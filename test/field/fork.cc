/* SPDX-License-Identifier: BSD-3-Clause */

// Children of fork, in a process that has an interface open.

#include "access.h"

#include <thread>

namespace {

// One side's part: a message and a store each way
class Relative : public Entity {
public:
    explicit Relative(const Channel &channel) : other(channel)
    {
    }

    void introduce() const
    {
        other.put(address());
        memory.publish(*this, other);
    }

    void connect_to_other()
    {
        ep  = connect(other.get<Address>());
        key = std::make_unique<RemoteKey>(*this, other);
    }

    void greet() const
    {
        char *pointer = key->pointer();

        ASSERT_NE(pointer, nullptr);
        *pointer = 'g';
        EXPECT_EQ(send(ep, "greetings"), UCS_OK);
    }

    void await_greeting(bool sleeps) const
    {
        auto has_come = [&] {
            return !received.empty() && (received.back() == "greetings");
        };

        ASSERT_TRUE(sleeps ? sleep_until(*this, has_come) :
                             progress_until(has_come));
        EXPECT_EQ(*static_cast<char *>(memory.address), 'g');
    }

    uct_ep_h ep = nullptr;

private:
    const Channel             &other;
    Allocation                 memory{ *this, 4096 };
    std::unique_ptr<RemoteKey> key;
};

// UCX's async thread does not survive the fork, and is not started again.
void child_opens_its_own(bool child_sleeps)
{
    Entity     inherited;
    Allocation inherited_memory(inherited, 4096);
    Deadline   deadline("greeting a child");
    Child      child([=](Channel &parent) {
        Relative self(parent);

        self.introduce();
        self.connect_to_other();
        parent.receive();
        self.await_greeting(child_sleeps);
        self.greet();
        parent.receive();
        Log::expect_silence();
    });
    Relative   self(child);

    self.introduce();
    self.connect_to_other();

    // The child does not answer yet, and that is no work for us.
    self.try_send(self.ep, "an early try");
    double cpu = cpu_seconds();
    usleep(200000);
    EXPECT_LT(cpu_seconds() - cpu, 0.05);

    child.send();
    self.greet();
    self.await_greeting(false);
    child.send();
    EXPECT_TRUE(child.succeeded());
}

MEMORY_TEST(Fork, AChildWithItsOwnInterfaceIsReachedBothWays)
{
    drop_capabilities();
    child_opens_its_own(false);
}

MEMORY_TEST(Fork, AChildThatForbidsTracingAnswersInItsProgressCalls)
{
    drop_capabilities();
    forbid_tracing();
    child_opens_its_own(false);
}

MEMORY_TEST(Fork, AChildThatForbidsTracingAnswersWhileItSleeps)
{
    drop_capabilities();
    forbid_tracing();
    child_opens_its_own(true);
}

MEMORY_TEST(Fork, AllocatedMemoryStaysSharedAndOutlivesTheChildsFree)
{
    Entity entity;
    auto   memory = std::make_unique<Allocation>(entity, 4096);
    auto  *bytes  = static_cast<char *>(memory->address);

    EXPECT_TRUE(Child([&](Channel &) {
                    bytes[0] = 'c';
                    memory.reset();
                }).succeeded());
    EXPECT_EQ(bytes[0], 'c');

    RemoteKey key(entity, uintptr_t(bytes), pack_key(entity, memory->memh));
    char     *pointer = key.pointer();
    ASSERT_NE(pointer, nullptr);
    EXPECT_EQ(*pointer, 'c');
}

MEMORY_TEST_IF(Fork, AChildClosesItsInheritanceWhateverOtherThreadsWereDoing,
               !is_sanitized(),
               "AddressSanitizer's own allocator can deadlock after a fork")
{
    Target                      target(Kind::ALLOCATED);
    auto                        entity  = std::make_unique<Entity>();
    const Entity               &domain  = *entity;
    std::atomic<bool>           is_over = false;
    std::vector<std::thread>    threads;
    const std::function<void()> chores[] = {
        [&] {
            uct_mem_h memh;

            must_succeed(uct_md_mem_reg(domain.md, &memh, 8,
                                        UCT_MD_MEM_ACCESS_ALL, &memh));
            must_succeed(uct_md_mem_dereg(domain.md, memh));
        },
        [&] { Allocation memory(domain, 4096); },
        [&] { RemoteKey(domain, target.base, target.key).pointer(); }
    };

    // A first call may take locks of UCX's, which are not ours to guard.
    for (const auto &chore : chores) {
        chore();
    }
    for (const auto &chore : chores) {
        threads.emplace_back([&] {
            while (!is_over) {
                chore();
            }
        });
    }
    for (int i = 0; (i < 100) && !testing::Test::HasFailure(); ++i) {
        EXPECT_TRUE(Child([&](Channel &) {
                        Deadline deadline("closing in a child");

                        entity.reset();
                    }).succeeded())
                << "fork " << i;
    }

    is_over = true;
    for (auto &thread : threads) {
        thread.join();
    }
}

} // namespace
