/* SPDX-License-Identifier: BSD-3-Clause */

// The bounce buffers that a busy pair passes back and forth. Which side hosts
// them is random, so tests that depend on that are repeated.

#include "common/operations.h"

#include <cstring>
#include <deque>
#include <random>

namespace {

using Duplex = UctTest;

constexpr int REPEATS = 12;

// One side of a pair, which notes where its messages were written and read
struct Side : Entity {
    explicit Side(const Settings &settings = {}) : Entity(settings)
    {
        handler = [this](char *data, size_t length, unsigned flags) {
            read_at = data;
            if (keeps && (flags & UCT_CB_PARAM_FLAG_DESC)) {
                kept.emplace_back(data, length);
                return UCS_INPROGRESS;
            }
            received.emplace_back(data, length);
            return UCS_OK;
        };
    }

    void bounce(uct_ep_h ep, const std::string &message)
    {
        auto pack = [](void *dest, void *arg) {
            auto *self = static_cast<Side *>(arg);

            self->written_at = dest;
            return pack_string(dest, &self->next);
        };

        next = message;
        ASSERT_TRUE(progress_until([&] {
            return uct_ep_am_bcopy(ep, AM_ID, pack, this, 0) >= 0;
        }));
    }

    std::string receive()
    {
        EXPECT_TRUE(progress_until([&] { return !received.empty(); }));
        std::string message = received.empty() ? "" : received.front();

        received.erase(received.begin(), received.begin() + !received.empty());
        return message;
    }

    bool                          keeps   = false;
    const void                   *read_at = nullptr, *written_at = nullptr;
    std::string                   next;
    std::vector<std::string_view> kept;
};

struct Pair {
    Pair(Side &first, Side &second) :
        a(first), b(second), to_b(a.connect(b.address())),
        to_a(b.connect(a.address()))
    {
    }

    // Returns whether the reply was written where the message had been read.
    bool trip()
    {
        std::string message = pattern(3000, ++trips);

        a.bounce(to_b, message);
        EXPECT_TRUE(b.receive() == message);
        b.bounce(to_a, message + "!");
        EXPECT_TRUE(a.receive() == message + "!");
        return b.written_at == b.read_at;
    }

    bool warm_up()
    {
        for (int i = 0; i < 200; ++i) {
            trip();
        }
        return trip();
    }

    Side    &a, &b;
    uct_ep_h to_b, to_a;
    uint64_t trips = 0;
};

size_t count_mappings()
{
    return grep("/proc/self/maps", "/memfd:xrcinline").size();
}

TEST_F(Duplex, ABusyPairRepliesInTheBufferThatItHasRead)
{
    for (const char *max_inline : { "auto", "0" }) {
        Side a(Settings{ { "MAX_INLINE", max_inline } }), b;
        Pair pair(a, b);

        EXPECT_FALSE(pair.trip());
        EXPECT_TRUE(pair.warm_up());
    }
}

TEST_F(Duplex, TrafficThatIsSpreadOverManyPeersOpensNone)
{
    Side                  hub;
    std::deque<Side>      others(16);
    std::vector<uct_ep_h> eps;
    uct_ep_h              self   = hub.connect(hub.address());
    size_t                before = 0;

    eps.reserve(others.size());
    for (Side &other : others) {
        eps.push_back(hub.connect(other.address()));
    }
    for (int round = 0; round < 200; ++round) {
        for (size_t i = 0; i < others.size(); ++i) {
            hub.bounce(eps[i], pattern(300, i));
            others[i].receive();
        }
        hub.bounce(self, pattern(300, round));
        hub.receive();
        before = (round == 0) ? count_mappings() : before;
    }
    EXPECT_EQ(count_mappings(), before);
}

TEST_F(Duplex, TrafficInOneDirectionOpensNone)
{
    for (int i = 0; i < REPEATS; ++i) {
        Entity   sender, receiver;
        uct_ep_h ep = sender.connect(receiver.address());

        stream(sender, ep, receiver, 1);
        size_t before = count_mappings();
        stream(sender, ep, receiver, 500);
        EXPECT_EQ(count_mappings(), before);
    }
}

TEST_F(Duplex, EachOfAStencilsSixNeighboursGetsOne)
{
    for (int i = 0; i < 4 * REPEATS; ++i) {
        Side             hub;
        std::deque<Side> others(6);
        std::deque<Pair> pairs;

        for (Side &other : others) {
            pairs.emplace_back(hub, other);
        }
        for (int round = 0; round < 200; ++round) {
            for (Pair &pair : pairs) {
                pair.trip();
            }
        }
        for (Pair &pair : pairs) {
            ASSERT_TRUE(pair.trip());
        }
    }
}

// UCP cuts a message into full buffers and a rest. Only the lines that we have
// read are in our cache.
TEST_F(Duplex, EachPartOfAMessageIsWrittenWhereOneAsLongWasRead)
{
    Side         a, b;
    Pair         pair(a, b);
    const size_t lengths[] = { a.attr.cap.am.max_bcopy, 2000 };
    const void  *read_at[2], *written_at[2];

    ASSERT_TRUE(pair.warm_up());
    for (int round = 0; round < 4; ++round) {
        for (size_t length : lengths) {
            a.bounce(pair.to_b, pattern(length, round));
        }
        for (const void *&place : read_at) {
            b.receive();
            place = b.read_at;
        }
        for (int i = 0; i < 2; ++i) {
            b.bounce(pair.to_a, pattern(lengths[i], round));
            written_at[i] = b.written_at;
        }
        for (size_t length : lengths) {
            EXPECT_TRUE(a.receive() == pattern(length, round));
        }
    }
    EXPECT_EQ(written_at[0], read_at[0]);
    EXPECT_EQ(written_at[1], read_at[1]);
}

TEST_F(Duplex, PartnersBeyondItsPlacesUseTheFifos)
{
    Side             hub;
    std::deque<Side> others(24);
    int              num_duplexes = 0;

    for (Side &other : others) {
        num_duplexes += Pair(hub, other).warm_up();
    }
    EXPECT_GE(num_duplexes, 6);
}

TEST_F(Duplex, UnevenTrafficKeepsItsOrderAndItsBytes)
{
    Entity        sides[2];
    StreamChecker checkers[2] = { { sides[0], STREAM_MAX_LENGTH },
                                  { sides[1], STREAM_MAX_LENGTH } };
    uct_ep_h      eps[2]      = { sides[0].connect(sides[1].address()),
                                  sides[1].connect(sides[0].address()) };
    uint32_t      sent[2]     = {};
    std::mt19937  random(1); // NOLINT(cert-msc*): repeatable

    for (int turn = 0; turn < 2000; ++turn) {
        unsigned side = random() % 2;

        for (unsigned left = random() % 30; left > 0; --left) {
            sent[side] +=
                    sides[side].try_send(eps[side],
                                         numbered(0, sent[side],
                                                  STREAM_MAX_LENGTH)) == UCS_OK;
        }
        for (unsigned left = random() % 30; left > 0; --left) {
            sides[side].progress();
        }
    }
    EXPECT_TRUE(progress_until({ &sides[0], &sides[1] }, [&] {
        return (checkers[0].total == sent[1]) && (checkers[1].total == sent[0]);
    }));
}

TEST_F(Duplex, AMessageOutlivesItsSenderAndTheReceiversEndpoint)
{
    for (int i = 0; i < REPEATS; ++i) {
        Side a;
        {
            Side b;
            Pair pair(a, b);

            ASSERT_TRUE(pair.warm_up());
            a.bounce(pair.to_b, pattern(5000, 1));
            b.receive();
            uct_ep_destroy(pair.to_b);
            b.bounce(pair.to_a, pattern(5000, 2));
            ASSERT_EQ(b.written_at, b.read_at);
        }
        EXPECT_TRUE(a.receive() == pattern(5000, 2));
    }
}

TEST_F(Duplex, KeptBuffersStayIntactAndNeverStopTheFlow)
{
    Side a, b;
    Pair pair(a, b);

    ASSERT_TRUE(pair.warm_up());
    a.keeps = b.keeps = true;
    for (size_t i = 0; i < 120; ++i) {
        a.bounce(pair.to_b, pattern(3000, i));
        b.bounce(pair.to_a, pattern(3000, i));
        ASSERT_TRUE(progress_until({ &a, &b }, [&] {
            return (a.kept.size() + a.received.size() > i) &&
                   (b.kept.size() + b.received.size() > i);
        }));
    }

    // Each also has 16 spares.
    EXPECT_EQ(a.kept.size() + b.kept.size(), 64U + 32U);
    for (Side *side : { &a, &b }) {
        for (size_t i = 0; i < side->kept.size(); ++i) {
            EXPECT_TRUE(side->kept[i] == pattern(3000, i));
            uct_iface_release_desc(const_cast<char *>(side->kept[i].data()));
        }
        side->keeps = false;
        side->received.clear();
    }

    // One side may hold them all.
    pair.trip();
    EXPECT_TRUE(pair.trip());
}

TEST_F(Duplex, AnIdleOneEndsUnlessABufferIsKeptAndTrafficOpensAnother)
{
    Side   a, b, c, d;
    Pair   idle(a, b), keeping(c, d);
    size_t before;

    idle.trip();
    keeping.trip();
    before = count_mappings();
    ASSERT_TRUE(keeping.warm_up());
    d.keeps = true;
    c.bounce(keeping.to_b, pattern(3000, 1));
    ASSERT_TRUE(d.progress_until([&] { return !d.kept.empty(); }));
    ASSERT_TRUE(idle.warm_up());
    ASSERT_EQ(count_mappings(), before + 2);

    ASSERT_TRUE(progress_until({ &a, &b, &c, &d },
                               [&] { return count_mappings() < before + 2; }));
    EXPECT_FALSE(idle.trip());
    EXPECT_TRUE(idle.warm_up());
    EXPECT_TRUE(d.kept[0] == pattern(3000, 1));
    uct_iface_release_desc(const_cast<char *>(d.kept[0].data()));
}

// Each side gets from the other's heap, and serves it meanwhile.
void exchange_with(const Channel &partner)
{
    constexpr size_t LENGTH = 200001, ROUNDS = 1500;
    const auto       noise = pattern(LENGTH + ROUNDS, 1);
    Entity           self;
    Region           region(self, noise);
    std::string      got(LENGTH, '?');
    uct_iov_t        iov = { got.data(), LENGTH, nullptr, 0, 1 };

    partner.put(self.address());
    partner.put(region.address());
    partner.send(pack_key(self, region.memh));
    uct_ep_h   ep   = self.connect(partner.get<Address>());
    auto       base = partner.get<uint64_t>();
    uct_rkey_t rkey = unpack_key(self, partner.receive());

    for (size_t round = 0; round < ROUNDS; ++round) {
        Completion comp;

        must_succeed(self.send(ep, "in step"));
        ASSERT_TRUE(self.progress_until(
                [&] { return self.received.size() > round; }));
        ASSERT_EQ(comp.wait(self, uct_ep_get_zcopy(ep, &iov, 1, base + round,
                                                   rkey, &comp)),
                  UCS_OK);
        ASSERT_EQ(noise.compare(round, LENGTH, got), 0) << round;
    }

    partner.send("done");
    EXPECT_TRUE(self.progress_until([&] { return partner.has_message(); }));
}

TEST_F(Duplex, GetsInBothDirectionsAtOnceStayRight)
{
    Child child([](Channel &parent) { exchange_with(parent); });

    exchange_with(child);
    EXPECT_TRUE(child.succeeded());
}

// As in a rendezvous, each get has a key of its own. No message is bounced.
void meet_with(const Channel &partner, const char *copy)
{
    constexpr size_t MAX_LENGTH = 700000, ROUNDS = 600;
    const auto       noise = pattern(MAX_LENGTH + ROUNDS, 1);
    Entity           self(Settings{ { "SHM_COPY", copy } });
    Region           region(self, noise);
    std::mt19937     random(1); // NOLINT(cert-msc*): repeatable

    partner.put(self.address());
    partner.put(region.address());
    partner.send(pack_key(self, region.memh));
    uct_ep_h    ep     = self.connect(partner.get<Address>());
    auto        base   = partner.get<uint64_t>();
    std::string packed = partner.receive();

    for (size_t round = 0; round < ROUNDS; ++round) {
        size_t            most = (round % 8 == 0) ? MAX_LENGTH : 100000;
        std::string       got(32768 + (random() % (most - 32768)), '?');
        uct_iov_t         iov = { got.data(), got.size(), nullptr, 0, 1 };
        Completion        comp;
        uct_rkey_bundle_t key;

        must_succeed(self.send(ep, "ready"));
        ASSERT_TRUE(self.progress_until(
                [&] { return self.received.size() > round; }));
        must_succeed(uct_rkey_unpack(self.component, packed.data(), &key));
        ASSERT_EQ(comp.wait(self, uct_ep_get_zcopy(ep, &iov, 1, base + round,
                                                   key.rkey, &comp)),
                  UCS_OK);
        uct_rkey_release(self.component, &key);
        ASSERT_EQ(noise.compare(round, got.size(), got), 0) << round;
    }

    partner.send("done");
    EXPECT_TRUE(self.progress_until([&] { return partner.has_message(); }));
}

TEST_F(Duplex, RendezvousOfAnyLengthInBothDirectionsStayRight)
{
    for (const char *copy : { "ring", "auto" }) {
        Child child([&](Channel &parent) { meet_with(parent, copy); });

        meet_with(child, copy);
        EXPECT_TRUE(child.succeeded());
    }
}

} // namespace
