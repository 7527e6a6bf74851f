/* SPDX-License-Identifier: BSD-3-Clause */

// Revoking the memory device's remote keys.

#include "fixture.h"

#include "../gtest/common/target.h"

#include <csignal>
#include <cstring>
#include <random>
#include <thread>

extern "C" {
#include <uct/ib/xrcinline/base/compat.h>
}

namespace {

constexpr size_t SIZE = 6 << 20;

// Memory that is lent with a key that can be revoked
class Loan {
public:
    Loan(const Entity &lender, Kind kind) : md(lender.md)
    {
        const uct_alloc_method_t method = (kind == Kind::HEAP) ?
                                                  UCT_ALLOC_METHOD_MMAP :
                                                  UCT_ALLOC_METHOD_MD;
        uct_mem_alloc_params_t   params = {};

        params.field_mask = UCT_MEM_ALLOC_PARAM_FIELD_MDS;
        params.mds.mds    = &md;
        params.mds.count  = 1;
        must_succeed(uct_mem_alloc(SIZE, &method, 1, &params, &memory));
    }

    ~Loan()
    {
        uct_mem_free(&memory);
    }

    void lend(const Channel &borrower)
    {
        std::string key(256, '\0');

        must_succeed(uct_md_mem_reg(md, memory.address, SIZE,
                                    UCT_MD_MEM_ACCESS_ALL, &memh));
        must_succeed(uct_xrcinline_compat_pack_key(md, memh, 1, key.data()));
        borrower.put(memory.address);
        borrower.send(key);
    }

    void revoke(Completion &comp) const
    {
        uct_md_mem_dereg_params_t params = {};

        params.field_mask = UCT_MD_MEM_DEREG_FIELD_MEMH |
                            UCT_MD_MEM_DEREG_FIELD_FLAGS |
                            UCT_MD_MEM_DEREG_FIELD_COMPLETION;
        params.memh  = memh;
        params.flags = UCT_MD_MEM_DEREG_FLAG_INVALIDATE;
        params.comp  = &comp;
        must_succeed(uct_md_mem_dereg_v2(md, &params));
    }

    volatile char *bytes() const
    {
        return static_cast<char *>(memory.address);
    }

    void clear() const
    {
        memset(memory.address, 0, SIZE);
    }

    bool is_clear() const
    {
        return (bytes()[0] == 0) &&
               (memcmp(memory.address, static_cast<char *>(memory.address) + 1,
                       SIZE - 1) == 0);
    }

private:
    uct_md_h               md;
    uct_allocated_memory_t memory = {};
    uct_mem_h              memh   = nullptr;
};

struct Borrower : Entity {
    Borrower(const Channel &lender, const Settings &settings) :
        Entity(settings), ep(connect(lender.get<Address>()))
    {
    }

    void borrow(const Channel &lender)
    {
        address = lender.get<uint64_t>();
        must_succeed(uct_rkey_unpack(component, lender.receive().data(), &key));
    }

    ucs_status_t put(size_t length)
    {
        uct_iov_t  iov = { source.data(), length, nullptr, 0, 1 };
        Completion comp;

        return comp.wait(*this, retry(*this, [&] {
            return uct_ep_put_zcopy(ep, &iov, 1, address, key.rkey, &comp);
        }));
    }

    uct_ep_h          ep;
    uint64_t          address = 0;
    uct_rkey_bundle_t key     = {};
    std::string       source  = std::string(SIZE, 'x');
};

constexpr int ROUNDS = 20;

void put_until_revoked(Channel &lender, const char *way)
{
    Borrower borrower(lender, { { "SHM_COPY", way } });

    for (int round = 0; round < ROUNDS; ++round) {
        ucs_status_t status;

        borrower.borrow(lender);
        while ((status = borrower.put((round % 2) ? SIZE : 1000)) == UCS_OK) {
        }
        EXPECT_EQ(status, UCS_ERR_INVALID_ADDR);
        uct_rkey_release(borrower.component, &borrower.key);
        lender.send();
    }
    EXPECT_TRUE(borrower.failures.empty());
    Log::expect_silence();
}

// Another thread serves the peer's jobs, as a second worker's would.
void revoke_in_flight(Kind kind, const char *way)
{
    Child  borrower([=](Channel &lender) { put_until_revoked(lender, way); });
    Entity lender;
    Loan   loan(lender, kind);
    std::atomic<bool> is_over = false;
    std::thread       server(
            [&] { lender.progress_until([&] { return is_over.load(); }); });
    std::mt19937 random(1);

    borrower.put(lender.address());
    for (int round = 0; (round < ROUNDS) && !testing::Test::HasFailure();
         ++round) {
        Completion comp;

        loan.lend(borrower);
        EXPECT_TRUE(eventually([&] { return loan.bytes()[0] == 'x'; }));
        usleep(random() % 1000);
        loan.revoke(comp);
        EXPECT_TRUE(eventually([&] {
            return __atomic_load_n(&comp.count, __ATOMIC_ACQUIRE) == 0;
        }));

        loan.clear();
        borrower.receive();
        EXPECT_TRUE(loan.is_clear()) << way << ", round " << round;
    }
    is_over = true;
    server.join();
    EXPECT_TRUE(borrower.succeeded());
}

TEST(MemoryRevoke, NoByteIsWrittenAfterTheCompletion)
{
    isolated({}, [] { revoke_in_flight(Kind::INSIDE, "auto"); });
    for (const char *way : { "alone", "shared", "ring" }) {
        isolated({}, [=] { revoke_in_flight(Kind::HEAP, way); });
    }
}

// The peer stops in the middle of a get.
void revoke_from_stopped(bool dies)
{
    Child      borrower([](Channel &lender) {
        Borrower self(lender, {});
        auto     get = [&](uct_unpack_callback_t unpack) {
            return retry(self, [&] {
                return uct_ep_get_bcopy(self.ep, unpack, nullptr, 8,
                                                 self.address, self.key.rkey, nullptr);
            });
        };
        void *pointer;

        self.borrow(lender);
        EXPECT_EQ(
                     uct_rkey_ptr(self.component, &self.key, self.address, &pointer),
                     UCS_ERR_UNREACHABLE);
        EXPECT_EQ(get([](void *, const void *, size_t) { raise(SIGSTOP); }),
                       UCS_OK);
        EXPECT_EQ(get([](void *, const void *, size_t) { ADD_FAILURE(); }),
                       UCS_ERR_INVALID_ADDR);
    });
    Entity     lender;
    Loan       loan(lender, Kind::INSIDE);
    Completion comp;

    borrower.put(lender.address());
    loan.lend(borrower);
    borrower.wait_until_stopped();
    std::thread later([&] {
        usleep(300000);
        EXPECT_EQ(__atomic_load_n(&comp.count, __ATOMIC_RELAXED), 1);
        dies ? borrower.kill() : borrower.resume();
    });

    loan.revoke(comp);
    EXPECT_EQ(comp.count, UCT_XRCINLINE_MD_REVOKES_AT_ONCE ? 0 : 1);
    EXPECT_TRUE(sleep_until(lender, [&] { return comp.count == 0; }));
    later.join();
    EXPECT_TRUE(dies || borrower.succeeded());
    EXPECT_EQ(comp.status, UCS_OK);
}

MEMORY_TEST(Revoke, ItWaitsForAPeerThatIsStoppedInACopy)
{
    revoke_from_stopped(false);
}

MEMORY_TEST(Revoke, ItEndsWhenThatPeerDies)
{
    revoke_from_stopped(true);
}

} // namespace
