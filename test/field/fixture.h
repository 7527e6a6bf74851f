/* SPDX-License-Identifier: BSD-3-Clause */

// What goes wrong for users, with real processes and real signals, on the
// device that XI_DEVICE names.

#ifndef TEST_FIELD_FIXTURE_H_
#define TEST_FIELD_FIXTURE_H_

#include "../verbs/fixture.h"

#include <atomic>
#include <list>
#include <sys/mman.h>
#include <sys/resource.h>

bool on_memory();

// A test of the memory device alone. field.test leaves these out elsewhere.
#define MEMORY_TEST(suite, name) DEVICE_TEST(Memory##suite, name)

// The same, where the system allows it. The condition must ask the system
// itself, so that no fault of ours can turn a failure into a skip.
#define MEMORY_TEST_IF(suite, name, condition, reason) \
    void Memory##suite##name##Body(); \
    TEST(Memory##suite, name) \
    { \
        if (!(condition)) { \
            GTEST_SKIP() << (reason); \
        } \
        isolated({}, Memory##suite##name##Body); \
    } \
    void Memory##suite##name##Body()

// Ends the process as a failure if this object lives too long, as when a call
// blocks. A process has one at a time.
class Deadline {
public:
    explicit Deadline(const std::string &what, unsigned seconds = 10);
    Deadline(const Deadline &) = delete;
    ~Deadline();
};

// The smallest queues of either device that still take a dozen senders
Settings tiny();

void send_stream(const Entity &entity, uct_ep_h ep, uint32_t stream,
                 uint32_t count);

// A child's work: take an address, send it a stream, and exit.
Body sender_of(uint32_t stream, uint32_t count, const Settings &settings = {});

// A child's work: publish an address, and receive a stream only when told its
// length.
Body idle_receiver(const Settings &settings = {});

// Processes that find each other's addresses in shared memory
class Job {
public:
    Job(unsigned                                         num_ranks,
        const std::function<void(Job &, unsigned rank)> &body);
    Job(const Job &) = delete;
    ~Job();

    // For the ranks. It calls progress while it waits.
    void                  barrier(const Entity &entity);
    std::vector<uct_ep_h> connect_all(const Entity &entity, unsigned rank);
    // Send and receive a stream for each endpoint.
    void all_to_all(Entity &entity, unsigned rank,
                    const std::vector<uct_ep_h> &eps, uint32_t count);

    bool succeeded();

    const unsigned   size;
    std::list<Child> ranks;

private:
    struct Board {
        std::atomic<unsigned> arrivals;
        Address               addresses[64];
    };

    Board   *board;
    unsigned barriers = 0;
};

// Bytes of the memory device's segments that this process has mapped, but for
// shared heaps
size_t mapped_bytes();

// Whether the test runs under "xrcinline-run --shared-heap"
bool has_shared_heap();

// The sum of a line of /proc/self/smaps over the mappings with this label, but
// for those with this flag
size_t mapping_bytes(const std::string &label, const std::string &key,
                     const std::string &without_flag = "");

// The names of all ports' sockets in this network namespace
size_t count_ports();

// A new folder, which goes with this object
struct Folder {
    Folder();
    Folder(const Folder &) = delete;
    ~Folder();

    std::string path;
};

// Zeroed memory that later children share. It is never freed.
template <typename T> T *shared()
{
    return static_cast<T *>(mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

double cpu_seconds();
double seconds_taken(const std::function<void()> &action);

// A line of /proc/self/status
size_t status_bytes(const std::string &key);

// Bytes of this process's address space that are in use
size_t address_space();

// Lowers a soft limit for as long as it lives
class Limit {
public:
    Limit(int which, rlim_t value);
    Limit(const Limit &) = delete;
    ~Limit();

private:
    int    resource;
    rlimit usual = {};
};

// Give up root's right to trace any process, for later children too.
void drop_capabilities();

// Close this process's /proc folder and memory to peers with no capabilities,
// which must then ask at its socket.
void forbid_tracing();

// AddressSanitizer holds on to freed memory.
bool is_sanitized();

bool may_unshare(int flags);
// Enter new namespaces, as the same user.
void must_unshare(int flags);

#endif
