/* SPDX-License-Identifier: BSD-3-Clause */

// What goes wrong for users, with real processes and real signals, on the
// device that XI_DEVICE names.

#ifndef TEST_FIELD_FIXTURE_H_
#define TEST_FIELD_FIXTURE_H_

#include "../transport/fixture.h"

#include <atomic>
#include <list>
#include <sys/mman.h>

bool on_memory();

// A test of the memory device alone. field.test leaves these out elsewhere.
#define MEMORY_TEST(suite, name) DEVICE_TEST(Memory##suite, name)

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

// Bytes of the memory device's segments that this process has mapped
size_t mapped_bytes();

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

// AddressSanitizer holds on to freed memory.
bool is_sanitized();

bool may_unshare(int flags);
// Enter new namespaces, as the same user.
void must_unshare(int flags);

#endif
