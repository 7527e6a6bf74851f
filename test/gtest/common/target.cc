/* SPDX-License-Identifier: BSD-3-Clause */

#include "target.h"

#include <cstring>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <numeric>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

namespace {

constexpr size_t GUARD = 64;

struct Question {
    size_t offset, length, hash;
};

// A function has the same address on both sides of a fork.
struct Call {
    Target::Task task;
    uint64_t     argument;
};

struct Memory {
    Memory(const Entity &entity, Kind kind) : md(entity.md)
    {
        const uct_alloc_method_t method =
                (kind == Kind::PRIVATE) ? UCT_ALLOC_METHOD_MMAP :
                (kind == Kind::MALLOC)  ? UCT_ALLOC_METHOD_HEAP :
                                          UCT_ALLOC_METHOD_MD;
        uct_mem_alloc_params_t params = {};

        params.field_mask = UCT_MEM_ALLOC_PARAM_FIELD_MDS;
        params.mds.mds    = &md;
        params.mds.count  = 1;
        must_succeed(uct_mem_alloc(Target::SIZE + (2 * GUARD), &method, 1,
                                   &params, &whole));
        memset(whole.address, 0, whole.length);

        bytes = static_cast<char *>(whole.address) + GUARD;
        memh  = whole.memh;
        if (kind != Kind::ALLOCATED) {
            must_succeed(uct_md_mem_reg(md, bytes, Target::SIZE,
                                        UCT_MD_MEM_ACCESS_ALL, &memh));
        }
    }

    bool answer(const Question &question) const
    {
        const std::string zeros(GUARD, '\0');

        return (std::string_view(bytes - GUARD, GUARD) == zeros) &&
               (std::string_view(bytes + Target::SIZE, GUARD) == zeros) &&
               (std::hash<std::string_view>()(
                        { bytes + question.offset, question.length }) ==
                question.hash);
    }

    uct_md_h               md;
    uct_allocated_memory_t whole;
    char                  *bytes;
    uct_mem_h              memh;
};

[[noreturn]] void
serve(const Channel &parent, Kind kind, const Settings &settings)
{
    Entity entity(settings);
    Memory memory(entity, kind);
    bool   is_working = false;
    size_t busy_calls = 0;

    parent.put(entity.address());
    parent.put(uintptr_t(memory.bytes));
    parent.send(pack_key(entity, memory.memh));
    for (;;) {
        while (is_working && !parent.has_message()) {
            for (int i = 0; i < 100; ++i) {
                busy_calls += entity.progress() > 0;
            }
            sched_yield();
        }

        std::string command = parent.receive();
        if (command == "exit") {
            _exit(EXIT_SUCCESS);
        }
        if (command == "holds") {
            parent.put(memory.answer(parent.get<Question>()));
            continue;
        }
        if (command == "run") {
            auto call = parent.get<Call>();

            parent.put(call.task(memory.bytes, call.argument));
            continue;
        }

        is_working = (command == "work") || (is_working && (command != "rest"));
        if (command == "deregister") {
            uct_md_mem_dereg(entity.md, memory.memh);
        } else if (command == "replace") {
            uct_mem_free(&memory.whole);
            EXPECT_NE(mmap(memory.whole.address, memory.whole.length,
                           PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                      MAP_FAILED);
        } else if (command == "count") {
            __atomic_fetch_add(reinterpret_cast<uint64_t *>(memory.bytes), 1,
                               __ATOMIC_SEQ_CST);
        }
        parent.put(busy_calls);
    }
}

} // namespace

void deny_copies()
{
    sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
    };
    sock_fprog program = { std::size(rules), rules };

    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

Target::Target(Kind kind, const Settings &settings,
               const std::function<void()> &prepare) :
    Child([&](Channel &parent) {
        if (prepare) {
            prepare();
        }
        serve(parent, kind, settings);
    }),
    address(get<Address>()), base(get<uint64_t>()), key(receive())
{
}

void Target::tell(const std::string &command) const
{
    send(command);
    receive();
}

uint64_t Target::run(Task task, uint64_t argument) const
{
    send("run");
    put(Call{ task, argument });
    return get<uint64_t>();
}

bool Target::holds(size_t offset, const std::string &bytes) const
{
    send("holds");
    put(Question{ offset, bytes.size(), std::hash<std::string_view>()(bytes) });
    return get<bool>();
}

size_t Target::busy_calls() const
{
    send("busy");
    return get<size_t>();
}

Initiator::Initiator(const Target &target, const Settings &settings) :
    Entity(settings), ep(connect(target.address)), base(target.base)
{
    must_succeed(uct_rkey_unpack(component, target.key.data(), &key));
}

Initiator::~Initiator()
{
    uct_rkey_release(component, &key);
}

ucs_status_t
Initiator::put(size_t offset, std::vector<std::string> pieces) const
{
    std::vector<uct_iov_t> iov;
    Completion             comp;

    iov.reserve(pieces.size());
    for (auto &piece : pieces) {
        iov.push_back({ piece.data(), piece.size(), nullptr, 0, 1 });
    }
    return comp.wait(*this, retry(*this, [&] {
        return uct_ep_put_zcopy(ep, iov.data(), iov.size(), base + offset,
                                key.rkey, &comp);
    }));
}

// The pieces lie in reverse, so that a list that is not followed shows.
std::string
Initiator::get(size_t offset, const std::vector<size_t> &lengths) const
{
    std::string buffer(
            std::accumulate(lengths.begin(), lengths.end(), size_t(0)), '?'),
            joined;
    size_t                 end = buffer.size();
    std::vector<uct_iov_t> iov;
    Completion             comp;

    for (size_t length : lengths) {
        end -= length;
        iov.push_back({ &buffer[end], length, nullptr, 0, 1 });
    }
    must_succeed(comp.wait(*this, retry(*this, [&] {
        return uct_ep_get_zcopy(ep, iov.data(), iov.size(), base + offset,
                                key.rkey, &comp);
    })));

    for (const auto &entry : iov) {
        joined.append(static_cast<char *>(entry.buffer), entry.length);
    }
    return joined;
}

uint64_t Initiator::fetch_add(size_t offset, uint64_t value) const
{
    Completion comp;
    uint64_t   old;

    must_succeed(comp.wait(*this, retry(*this, [&] {
        return uct_ep_atomic64_fetch(ep, UCT_ATOMIC_OP_ADD, value, &old,
                                     base + offset, key.rkey, &comp);
    })));
    return old;
}
