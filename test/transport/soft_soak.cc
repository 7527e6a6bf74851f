// SPDX-License-Identifier: BSD-3-Clause

// Processes on two nodes exchange every kind of operation, while some are
// killed, stopped, or close. XI_SOAK_KILLS and XI_SOAK_SEED lengthen and vary
// the run.

#include "fixture.h"

#include "cm_calls.h"

#include <atomic>
#include <random>
#include <sys/mman.h>

namespace {

constexpr unsigned NUM_SEATS = 7, NUM_SURVIVORS = 3, NUM_STREAMS = 1 << 16;
constexpr size_t   SOAK_LENGTH = 2000, SLICE = 2048;

struct SoakCard {
    Address    address;
    uint64_t   base;
    uct_rkey_t rkey;
};

struct SoakBoard {
    struct {
        std::atomic<unsigned> life; // odd while the card is valid
        std::atomic<bool>     is_creator;
        std::atomic<uint64_t> steps;
        SoakCard              card;
    } seats[NUM_SEATS];
    std::atomic<uint32_t> next_stream;
    std::atomic<uint32_t> received[NUM_STREAMS];
    std::atomic<uint64_t> messages, accesses;
    std::atomic<bool>     is_over;
};

unsigned number_from(const char *variable, unsigned usual)
{
    const char *text = getenv(variable);
    return (text != nullptr) ? std::stoul(text) : usual;
}

// Peers may still write as it closes, so no registration may outlast its
// memory.
class SoakWorker {
public:
    SoakWorker(SoakBoard &shared, unsigned own_seat, unsigned seed) :
        board(shared), seat(own_seat), random(seed),
        entity(one_job() +
               Settings{ { "ATOMICS", "y" },
                         { "RCACHE", "n" },
                         { "LINGER", "30s" } } +
               ((seed % 4 == 0) ? TINY_QUEUES : Settings{})),
        region(entity, std::string(NUM_SEATS * SLICE, '\0')),
        source(entity, std::string(SOAK_LENGTH, '\0'))
    {
        entity.handler = [this](char *data, size_t length, unsigned) {
            uint64_t label;

            memcpy(&label, data, sizeof(label));
            uint32_t stream = label >> 32, number = label;
            EXPECT_EQ(number, board.received[stream % NUM_STREAMS]++)
                    << "stream " << stream;
            EXPECT_TRUE(std::string(data, length) ==
                        numbered(stream, number, SOAK_LENGTH));
            ++board.messages;
            return UCS_OK;
        };
        board.seats[seat].card = { entity.address(), region.address(),
                                   region.rkey };
        ++board.seats[seat].life;
    }

    void run()
    {
        while (!board.is_over && !testing::Test::HasFailure() &&
               ((seat < NUM_SURVIVORS) || (random() % 2000 != 0))) {
            step(random() % NUM_SEATS);
        }

        for (unsigned other = 0; other < NUM_SEATS; ++other) {
            close(other);
        }
        ++board.seats[seat].life;
    }

private:
    struct Link {
        uct_ep_h ep     = nullptr;
        unsigned life   = 0;
        uint32_t stream = 0, sent = 0;
        bool     has_failed = false;
        SoakCard card       = {};
    };

    bool is_alive(unsigned other) const
    {
        return board.seats[other].life == links[other].life;
    }

    void progress()
    {
        entity.progress();
        board.seats[seat].is_creator = connections_accepted() > 0;
        for (const auto &[ep, status] : std::exchange(entity.failures, {})) {
            for (unsigned other = 0; other < NUM_SEATS; ++other) {
                if (links[other].ep == ep) {
                    EXPECT_FALSE(is_alive(other)) << ucs_status_string(status);
                    links[other].has_failed = true;
                }
            }
        }
    }

    void wait_for(const std::function<bool()> &condition)
    {
        if (!eventually([&] { return condition() || (progress(), false); })) {
            ADD_FAILURE() << "seat " << seat << " hangs";
            _exit(EXIT_FAILURE);
        }
    }

    // Returns whether it succeeded, which it must while the peer lives.
    bool perform(unsigned                                         other,
                 const std::function<ucs_status_t(Completion *)> &operation)
    {
        Completion   comp;
        ucs_status_t status;

        wait_for([&] {
            return (status = operation(&comp)) != UCS_ERR_NO_RESOURCE;
        });
        if (status == UCS_INPROGRESS) {
            wait_for([&] { return comp.count == 0; });
            status = comp.status;
        }
        EXPECT_TRUE((status == UCS_OK) || !is_alive(other))
                << ucs_status_string(status);
        return status == UCS_OK;
    }

    void open(unsigned other)
    {
        Link &link = links[other];

        link      = {};
        link.life = board.seats[other].life;
        link.card = board.seats[other].card;
        if ((link.life % 2 == 1) && is_alive(other)) {
            link.stream                               = board.next_stream++;
            board.received[link.stream % NUM_STREAMS] = 0;
            link.ep = entity.connect(link.card.address);
        }
    }

    // What was sent must arrive, though its endpoint has gone.
    void close(unsigned other)
    {
        Link &link = links[other];

        if (link.ep != nullptr) {
            uct_ep_destroy(std::exchange(link.ep, nullptr));
            wait_for([&] {
                return !is_alive(other) ||
                       (board.received[link.stream % NUM_STREAMS] == link.sent);
            });
        }
    }

    void send(unsigned other)
    {
        Link       &link     = links[other];
        std::string message  = numbered(link.stream, link.sent, SOAK_LENGTH);
        bool        is_zcopy = random() % 10 == 0;
        uct_iov_t   iov      = source.iov(
                       0, message.copy(source.bytes.data(), message.size()));

        link.sent += perform(other, [&](Completion *comp) {
            return is_zcopy ? uct_ep_am_zcopy(link.ep, Entity::AM_ID, nullptr,
                                              0, &iov, 1, 0, comp) :
                              entity.try_send(link.ep, message);
        });
    }

    // Between the steps, a message to another peer may break the QP.
    void access(unsigned other)
    {
        const Link &link = links[other];
        uint64_t    word = link.card.base + (seat * SLICE), start = random(),
                 sum      = 0;
        std::string bytes = std::string(reinterpret_cast<char *>(&start),
                                        sizeof(start)) +
                            pattern(random() % 1000, start),
                    got;
        uct_rkey_t rkey = link.card.rkey;
        auto fence = [&](Completion *) { return uct_ep_fence(link.ep, 0); };

        chat(other);
        if (perform(other,
                    [&](Completion *) {
                        return ucs_status_t(std::min<ssize_t>(
                                uct_ep_put_bcopy(link.ep, pack_string, &bytes,
                                                 word, rkey),
                                0));
                    }) &&
            (chat(other), perform(other,
                                  [&](Completion *) {
                                      return uct_ep_atomic64_post(
                                              link.ep, UCT_ATOMIC_OP_ADD, 3,
                                              word, rkey);
                                  })) &&
            (chat(other), perform(other, fence)) &&
            perform(other, [&](Completion *comp) {
                return uct_ep_get_bcopy(link.ep, unpack_string, &got,
                                        bytes.size(), word, rkey, comp);
            })) {
            memcpy(&sum, got.data(), sizeof(sum));
            EXPECT_EQ(sum, start + 3);
            EXPECT_TRUE(got.substr(sizeof(sum)) == bytes.substr(sizeof(sum)));
            ++board.accesses;
        }
    }

    void chat(unsigned but)
    {
        unsigned other = random() % NUM_SEATS;

        if ((other != but) && (links[other].ep != nullptr)) {
            send(other);
        }
    }

    void step(unsigned other)
    {
        unsigned dice = random() % 100;

        if (links[other].ep == nullptr) {
            open(other);
        } else if (links[other].has_failed || (dice < 2)) {
            close(other);
        } else if (dice < 80) {
            for (unsigned count = 1 + (random() % 8); count > 0; --count) {
                send(other);
            }
        } else {
            access(other);
        }

        if (dice % 4 == 0) {
            progress();
        }
        ++board.seats[seat].steps;
    }

    SoakBoard   &board;
    unsigned     seat;
    std::mt19937 random;
    Entity       entity;
    Region       region, source;
    Link         links[NUM_SEATS];
};

class SoakSupervisor {
public:
    SoakSupervisor() : random(number_from("XI_SOAK_SEED", 1))
    {
        for (unsigned seat = 0; seat < NUM_SEATS; ++seat) {
            start(seat);
        }
    }

    // A victim is killed once it has got to work, and the survivors have too.
    void kill_one()
    {
        unsigned seat = NUM_SURVIVORS +
                        (random() % (NUM_SEATS - NUM_SURVIVORS)),
                 stopped = random() % (4UL * NUM_SEATS);
        auto &victim     = board.seats[seat];

        ASSERT_TRUE(eventually([&] { return victim.life % 2 == 1; }));
        for (unsigned other : { 0U, 1U, 2U, seat }) {
            uint64_t goal = board.seats[other].steps + 20;

            ASSERT_TRUE(eventually(
                    [&] {
                        return usleep(1000), board.seats[other].steps >= goal;
                    },
                    70))
                    << "seat " << other;
        }

        if ((stopped < NUM_SEATS) && (stopped != seat)) {
            workers[stopped]->stop();
        }
        usleep(random() % 20000);

        // The life ends first, so that no peer is told of a death that is not
        // known.
        workers[seat]->stop();
        ASSERT_FALSE(workers[seat]->has_message());
        creators += victim.is_creator;
        victim.life += victim.life % 2;
        workers[seat]->kill();
        start(seat);

        if ((stopped < NUM_SEATS) && (stopped != seat)) {
            workers[stopped]->resume();
        }
    }

    void finish()
    {
        board.is_over = true;
        for (auto &worker : workers) {
            EXPECT_TRUE(worker->succeeded());
        }
    }

    SoakBoard &board = *static_cast<SoakBoard *>(
            mmap(nullptr, sizeof(SoakBoard), PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    unsigned creators = 0;

private:
    // A failure ends the process at once, so that no kill hides it.
    void start(unsigned seat)
    {
        unsigned seed = random();

        board.seats[seat].is_creator = false;
        workers[seat]                = std::make_unique<Child>(on_device(
                               { { "NODE", (seat % 3 == 0) ? "0" : "1" } },
                               [this, seat, seed](Channel &) {
                    for (unsigned life = 0;
                         !board.is_over && !testing::Test::HasFailure();
                         ++life) {
                        SoakWorker(board, seat, seed + life).run();
                        Log::expect_silence();
                    }
                }));
    }

    std::mt19937           random;
    std::unique_ptr<Child> workers[NUM_SEATS];
};

TEST(SoftSoak, SurvivorsLoseRepeatAndReorderNothing)
{
    const unsigned goal       = number_from("XI_SOAK_KILLS", 25);
    const unsigned time_limit = alarm(0);
    SoakSupervisor supervisor;
    unsigned       kills = 0;

    for (; (kills < goal) && !HasFailure(); ++kills) {
        // The limit on a test's time holds for each kill.
        alarm(time_limit);
        supervisor.kill_one();
    }
    supervisor.finish();

    EXPECT_GT(supervisor.creators, 0U);
    printf("soak: kills=%u creators=%u endpoints=%u messages=%lu "
           "accesses=%lu\n",
           kills, supervisor.creators, supervisor.board.next_stream.load(),
           supervisor.board.messages.load(), supervisor.board.accesses.load());
}

} // namespace
