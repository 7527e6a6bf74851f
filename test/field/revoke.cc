/* SPDX-License-Identifier: BSD-3-Clause */

// Revoking the memory device's remote keys.

#include "access.h"
#include "copies.h"

#include <csignal>
#include <cstring>
#include <random>
#include <thread>

extern "C" {
#include <uct/ib/xrcinline/base/compat.h>
}

namespace {

constexpr size_t SIZE = LONGEST_ACCESS;

constexpr char LENT = 'l', TAKEN_BACK = 't';

// Memory that is lent with a key that can be revoked
class Loan {
public:
    Loan(const Entity &lender, Kind kind) : md(lender.md)
    {
        const uct_alloc_method_t method = (kind == Kind::PRIVATE) ?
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

    // Whether it was over when the call returned
    bool revoke_at_once() const
    {
        static Completion comp; // outlives a revocation that is late

        comp = {};
        revoke(comp);
        return (comp.count == 0) && (comp.status == UCS_OK);
    }

    void fill(char byte) const
    {
        memset(memory.address, byte, SIZE);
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
    explicit Borrower(const Channel &lender, const Settings &settings = {}) :
        Entity(settings), ep(connect(lender.get<Address>()))
    {
    }

    void borrow(const Channel &lender)
    {
        address = lender.get<uint64_t>();
        must_succeed(uct_rkey_unpack(component, lender.receive().data(), &key));
    }

    ucs_status_t perform(const Access &access, char *buffer) const
    {
        return access.perform(*this, ep, buffer, address, key.rkey);
    }

    ucs_status_t put(size_t length)
    {
        return perform({ Access::PUT, Access::ZCOPY, length }, source.data());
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

// Another thread serves the peer's puts, as a second worker's would.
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
        loan.lend(borrower);
        EXPECT_TRUE(eventually([&] { return loan.bytes()[0] == 'x'; }));
        usleep(random() % 1000);
        EXPECT_TRUE(loan.revoke_at_once()) << way << ", round " << round;

        loan.fill(0);
        borrower.receive();
        EXPECT_TRUE(loan.is_clear()) << way << ", round " << round;
    }
    is_over = true;
    server.join();
    EXPECT_TRUE(!testing::Test::HasFailure() && borrower.succeeded());
}

TEST(MemoryRevoke, NoByteIsWrittenAfterTheCompletion)
{
    isolated({}, [] { revoke_in_flight(Kind::INSIDE, "auto"); });
    for (const char *way : { "alone", "shared", "ring" }) {
        isolated({}, [=] { revoke_in_flight(Kind::PRIVATE, way); });
    }
}

// The borrower stops itself in a get. The memory is revoked and reused before
// it goes on.
void revoke_from_stopped(Kind kind, const std::function<void(Borrower &)> &get)
{
    Child    borrower([&](Channel &lender) {
        Borrower self(lender);
        char     byte;

        self.borrow(lender);
        get(self);
        EXPECT_EQ(self.perform({ Access::GET, Access::BCOPY, 1 }, &byte),
                     UCS_ERR_INVALID_ADDR);
        EXPECT_TRUE(self.failures.empty());
        Log::expect_silence();
    });
    Entity   lender;
    Loan     loan(lender, kind);
    Deadline deadline("revoking from a stopped reader");

    loan.fill(LENT);
    borrower.put(lender.address());
    loan.lend(borrower);
    borrower.wait_until_stopped();

    EXPECT_TRUE(loan.revoke_at_once());
    loan.fill(TAKEN_BACK);
    borrower.resume();
    EXPECT_TRUE(borrower.succeeded());
}

COPYING_TEST(Revoke, AReaderStoppedBeforeTheKernelsCopyGetsAnError)
{
    for (const Access &access :
         { Access{ Access::GET, Access::SHORT, MIN_WATCHED_COPY },
           Access{ Access::GET, Access::BCOPY, 2000 },
           Access{ Access::GET, Access::ZCOPY, 2000 },
           Access{ Access::GET, Access::ZCOPY, MIB },
           Access{ Access::GET, Access::ZCOPY, SIZE } }) {
        SCOPED_TRACE(access.name());
        revoke_from_stopped(Kind::PRIVATE, [&](Borrower &self) {
            Pages buffer(access.length, '?');

            stop_before_next_copy();
            EXPECT_EQ(self.perform(access, buffer.bytes), UCS_ERR_INVALID_ADDR);
            EXPECT_TRUE((access.form != Access::BCOPY) ||
                        buffer.holds_only('?'));
        });
    }
}

MEMORY_TEST(Revoke, AReaderStoppedInACopyFromItsMappingGetsAnError)
{
    for (size_t length : { 2 * page_size(), MIB, SIZE }) {
        revoke_from_stopped(Kind::INSIDE, [=](Borrower &self) {
            Pages buffer(length, '?');

            protect_until_touched(buffer.bytes, PROT_READ,
                                  [] { raise(SIGSTOP); });
            EXPECT_EQ(self.perform({ Access::GET, Access::ZCOPY, length },
                                   buffer.bytes),
                      UCS_ERR_INVALID_ADDR);
        });
    }
}

void stop_while_unpacking(Borrower &self)
{
    auto unpack = [](void *text, const void *data, size_t length) {
        raise(SIGSTOP);
        unpack_string(text, data, length);
    };
    std::string text;
    Completion  comp;

    EXPECT_EQ(comp.wait(self, retry(self,
                                    [&] {
                                        return uct_ep_get_bcopy(
                                                self.ep, unpack, &text, 8,
                                                self.address, self.key.rkey,
                                                &comp);
                                    })),
              UCS_OK);
    EXPECT_EQ(text, std::string(8, LENT));
}

MEMORY_TEST(Revoke, AReaderStoppedWhileItUnpacksHasTheBytesFromBefore)
{
    revoke_from_stopped(Kind::INSIDE, [](Borrower &self) {
        void *pointer;

        EXPECT_EQ(
                uct_rkey_ptr(self.component, &self.key, self.address, &pointer),
                UCS_ERR_UNREACHABLE);
        stop_while_unpacking(self);
    });
}

MEMORY_TEST(Revoke, TheCompletionRunsOnTheRevokingThreadAndNoOtherWorkers)
{
    static std::atomic<std::thread::id> completer;
    Child                               borrower([](Channel &lender) {
        Borrower self(lender);

        self.borrow(lender);
        stop_while_unpacking(self);
    });
    Entity                              lender, neighbour(lender.md);
    Loan                                loan(lender, Kind::INSIDE);
    Deadline   deadline("revoking beside another worker");
    Completion comp;
    auto       is_complete = [] { return completer != std::thread::id(); };

    borrower.put(lender.address());
    loan.lend(borrower);
    borrower.wait_until_stopped();
    std::thread other([&] { neighbour.progress_until(is_complete); });

    comp.func = [](uct_completion_t *) {
        completer = std::this_thread::get_id();
    };
    loan.revoke(comp);
    borrower.kill();
    other.join();
    EXPECT_EQ(completer.load(), std::this_thread::get_id());
}

using Write = std::function<ucs_status_t(Borrower &, Completion &)>;

// The write is made twice, and the lender revokes before it serves the second.
void write_waits_for_lender(Kind kind, const Write &write)
{
    Child    borrower([&](Channel &lender) {
        Borrower self(lender);

        self.borrow(lender);
        for (ucs_status_t expected : { UCS_OK, UCS_ERR_INVALID_ADDR }) {
            Completion   comp;
            ucs_status_t status =
                    retry(self, [&] { return write(self, comp); });

            keep_doing([&] { self.progress(); }, 0.03);
            lender.send();
            EXPECT_EQ(comp.wait(self, status), expected);
            lender.send();
            lender.receive();
        }
    });
    Entity   lender;
    Loan     loan(lender, kind);
    Deadline deadline("a write with a key that can be revoked");

    borrower.put(lender.address());
    loan.lend(borrower);
    for (bool revokes : { false, true }) {
        borrower.receive();
        EXPECT_TRUE(loan.is_clear());
        EXPECT_TRUE(!revokes || loan.revoke_at_once());
        lender.progress_until([&] { return borrower.has_message(); });
        borrower.receive();
        EXPECT_EQ(loan.is_clear(), revokes);
        loan.fill(0);
        borrower.send();
    }
    EXPECT_TRUE(borrower.succeeded());
}

MEMORY_TEST(Revoke, PutsAndAtomicsAreMadeByTheLenderAlone)
{
    for (Kind kind : { Kind::INSIDE, Kind::PRIVATE }) {
        for (size_t length : { size_t(8), MIB }) {
            write_waits_for_lender(kind, [=](Borrower &self, Completion &comp) {
                return Access{ Access::PUT, Access::ZCOPY, length }.start(
                        self.ep, self.source.data(), self.address,
                        self.key.rkey, comp);
            });
        }
        write_waits_for_lender(kind, [](Borrower &self, Completion &comp) {
            static uint64_t old;

            return uct_ep_atomic64_fetch(self.ep, UCT_ATOMIC_OP_ADD, 1, &old,
                                         self.address, self.key.rkey, &comp);
        });
    }
}

MEMORY_TEST(Revoke, ARegionBeyondTheFirst65536IsReadAndRevokedToo)
{
    Child                  borrower([](Channel &lender) {
        Borrower self(lender);
        Pages    buffer(MIB, '?');

        self.borrow(lender);
        for (ucs_status_t expected : { UCS_OK, UCS_ERR_INVALID_ADDR }) {
            EXPECT_EQ(self.perform({ Access::GET, Access::ZCOPY, MIB },
                                                    buffer.bytes),
                                       expected);
            EXPECT_TRUE(buffer.holds_only(LENT));
            lender.send();
            lender.receive();
        }
    });
    Entity                 lender;
    Loan                   loan(lender, Kind::PRIVATE);
    std::vector<uct_mem_h> others(65536);
    auto                   serve = [&] {
        lender.progress_until([&] { return borrower.has_message(); });
        borrower.receive();
    };

    for (uct_mem_h &memh : others) {
        char key[256];

        must_succeed(uct_md_mem_reg(lender.md, &memh, 8, UCT_MD_MEM_ACCESS_ALL,
                                    &memh));
        must_succeed(uct_xrcinline_compat_pack_key(lender.md, memh, 1, key));
    }
    loan.fill(LENT);
    borrower.put(lender.address());
    loan.lend(borrower);
    serve();

    EXPECT_TRUE(loan.revoke_at_once());
    loan.fill(TAKEN_BACK);
    borrower.send();
    serve();
    borrower.send();
    EXPECT_TRUE(borrower.succeeded());
    for (uct_mem_h memh : others) {
        uct_md_mem_dereg(lender.md, memh);
    }
}

} // namespace
