/* SPDX-License-Identifier: BSD-3-Clause */

// A target that halts while it copies its part of a large transfer. It holds
// nothing up, and once the buffer is the user's again it cannot reach that.

#include "copies.h"
#include "heap.h"

#include <csignal>
#include <random>
#include <semaphore.h>
#include <thread>

namespace {

// Nothing here may end merely because LINGER has passed.
const Settings SHARED_COPIES = { { "SHM_COPY", "shared" },
                                 { "LINGER", "60s" } };

enum class Halt {
    STOPS_BEFORE_COPY,
    STOPS_AFTER_COPY,
    BLOCKS_BEFORE_COPY
};

// Halts a target once, at its first copy after this is set
class Trap {
public:
    explicit Trap(Halt kind) : halt(kind)
    {
        sem_init(&state->release, 1, 0);
    }

    // In the target
    void install() const
    {
        watch_copies([this](Moment moment) {
            if (((moment == Moment::AFTER_COPY) !=
                 (halt == Halt::STOPS_AFTER_COPY)) ||
                !state->is_set.exchange(false)) {
                return;
            }

            state->has_sprung = true;
            if (halt == Halt::BLOCKS_BEFORE_COPY) {
                sem_wait(&state->release);
            } else {
                raise(SIGSTOP);
            }
        });
    }

    // Our own copies dawdle, so that the target gets a chunk on a busy machine.
    void set() const
    {
        state->is_set = true;
        watch_copies([this](Moment) {
            for (int i = 0; (i < 10) && !has_sprung(); ++i) {
                usleep(100);
            }
        });
    }

    bool has_sprung() const
    {
        return state->has_sprung;
    }

    void wait_until_halted(const Target &target) const
    {
        watch_copies({});
        if (halt != Halt::BLOCKS_BEFORE_COPY) {
            target.wait_until_stopped();
        }
    }

    void release(const Target &target) const
    {
        sem_post(&state->release);
        target.resume();
    }

private:
    struct State {
        std::atomic<bool> is_set, has_sprung;
        sem_t             release;
    };

    Halt   halt;
    State *state = shared<State>();
};

// Transfers of a target's whole memory. Each side holds only SENT bytes until
// the initiator reuses its buffer.
class Transfers {
public:
    static constexpr char SENT = 's', REUSED = 'r';

    Transfers(const Target &peer, Access::Direction direction,
              Kind own = Kind::PRIVATE) :
        target(peer),
        access{ direction, Access::ZCOPY, Target::SIZE },
        buffer(Target::SIZE, SENT, own)
    {
        target.tell("work");
        must_succeed(Access{ Access::PUT, Access::ZCOPY, Target::SIZE }.perform(
                *from, buffer.bytes));
    }

    // The last may still be under way when this returns.
    void repeat_until(const std::function<bool()> &is_time)
    {
        do {
            buffer.fill((access.direction == Access::PUT) ? SENT : '?');
            comp   = {};
            status = retry(*from, [&] {
                return access.start(from->ep, buffer.bytes, from->base,
                                    from->key.rkey, comp);
            });
            must_succeed((status == UCS_INPROGRESS) ? UCS_OK : status);
            from->progress_until([&] { return is_over() || is_time(); });
        } while (!is_time());
    }

    void complete()
    {
        EXPECT_EQ(comp.wait(*from, status), UCS_OK);
        EXPECT_TRUE(buffer.holds_only(SENT));
    }

    void cancel()
    {
        Completion flushed;

        ucs_status_t result = flushed.wait(*from, retry(*from, [&] {
            return uct_ep_flush(from->ep, UCT_FLUSH_FLAG_CANCEL, &flushed);
        }));
        EXPECT_TRUE((result == UCS_OK) || (result == UCS_ERR_CANCELED));
        EXPECT_TRUE(is_over());
        has_cancelled = true;
    }

    void destroy_endpoint()
    {
        uct_ep_destroy(std::exchange(from->ep, nullptr));
    }

    void close_interface()
    {
        from.reset();
    }

    void reuse_buffer(const std::function<void()> &let_target_go_on)
    {
        buffer.fill(REUSED);
        let_target_go_on();

        // It answers only once it has left its progress call.
        EXPECT_TRUE(target.holds(0, sent)) << "the reused buffer was read";
        EXPECT_TRUE(buffer.holds_only(REUSED))
                << "the reused buffer was written";
    }

    void reconnect()
    {
        if (from == nullptr) {
            from = std::make_unique<Initiator>(target, SHARED_COPIES);
            return;
        }

        EXPECT_TRUE(from->failures.empty());
        if (std::exchange(has_cancelled, false)) {
            destroy_endpoint();
        }
        if (from->ep == nullptr) {
            from->ep = from->connect(target.address);
        }
    }

private:
    bool is_over() const
    {
        return (status == UCS_OK) || (comp.count == 0);
    }

    const Target              &target;
    const Access               access;
    const std::string          sent = std::string(Target::SIZE, SENT);
    Completion                 comp;
    ucs_status_t               status        = UCS_OK;
    bool                       has_cancelled = false;
    std::unique_ptr<Initiator> from =
            std::make_unique<Initiator>(target, SHARED_COPIES);
    Pages buffer; // after the entity, which starts a shared heap
};

using Ending = void (Transfers::*)();

void end_with_halted_target(Ending end, Access::Direction direction, Halt halt)
{
    const std::string name = ((direction == Access::PUT) ? "put" : "get") +
                             (", halt " + std::to_string(int(halt)));
    SCOPED_TRACE(name);
    Deadline  deadline(name);
    Trap      trap(halt);
    Target    target(Kind::PRIVATE, {}, [&] { trap.install(); });
    Transfers transfers(target, direction);

    trap.set();
    transfers.repeat_until([&] { return trap.has_sprung(); });
    trap.wait_until_halted(target);
    (transfers.*end)();
    transfers.reuse_buffer([&] { trap.release(target); });

    transfers.reconnect();
    transfers.repeat_until([] { return true; });
    transfers.complete();
}

void end_with_halted_targets(Ending end)
{
    drop_capabilities();
    for (auto direction : { Access::GET, Access::PUT }) {
        for (Halt halt : { Halt::STOPS_BEFORE_COPY, Halt::STOPS_AFTER_COPY,
                           Halt::BLOCKS_BEFORE_COPY }) {
            end_with_halted_target(end, direction, halt);
        }
    }
}

COPYING_TEST(HaltedTarget, TheTransferCompletesWithoutIt)
{
    end_with_halted_targets(&Transfers::complete);
}

COPYING_TEST(HaltedTarget, AFlushCancelsTheTransfer)
{
    end_with_halted_targets(&Transfers::cancel);
}

COPYING_TEST(HaltedTarget, DestroyingTheEndpointEndsTheTransfer)
{
    end_with_halted_targets(&Transfers::destroy_endpoint);
}

COPYING_TEST(HaltedTarget, ClosingTheInterfaceEndsTheTransfer)
{
    end_with_halted_targets(&Transfers::close_interface);
}

void stop_at_random(const Target &target, Access::Direction direction,
                    Kind own = Kind::PRIVATE)
{
    const Ending endings[] = { &Transfers::complete, &Transfers::cancel,
                               &Transfers::destroy_endpoint,
                               &Transfers::close_interface };
    Transfers    transfers(target, direction, own);
    std::mt19937 random(1);

    for (int round = 0; (round < 24) && !testing::Test::HasFailure(); ++round) {
        Deadline          deadline("round " + std::to_string(round));
        std::atomic<bool> is_signalled = false;
        std::thread       stopper([&, delay = random() % 5000] {
            usleep(delay);
            // The transfer ends while the signal may still be on its way.
            is_signalled = true;
            target.stop();
              });

        transfers.repeat_until([&] { return is_signalled.load(); });
        (transfers.*endings[round % std::size(endings)])();
        transfers.reuse_buffer([&] {
            stopper.join();
            target.resume();
        });
        transfers.reconnect();
    }
}

COPYING_TEST(HaltedTarget, StopsAtRandomMomentsHoldNothingUpAndSpoilNothing)
{
    drop_capabilities();
    stop_at_random(Target(Kind::PRIVATE), Access::GET);
    stop_at_random(Target(Kind::PRIVATE), Access::PUT);
    stop_at_random(Target(Kind::ALLOCATED), Access::GET);
}

HEAP_TEST(HaltedTarget, NorDoThoseOfOneThatCopiesThroughItsMapping)
{
    drop_capabilities();
    deny_copies();
    Target gotten(Kind::MALLOC), put(Kind::MALLOC);

    stop_at_random(gotten, Access::GET, Kind::MALLOC);
    stop_at_random(put, Access::PUT, Kind::MALLOC);
}

} // namespace
