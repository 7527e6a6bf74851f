/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The fuzzers' inputs. libFuzzer chooses its own by coverage, which here varies
 * with timing and random ids, so that its seed does not repeat a run. These
 * follow from XI_FUZZ_SEED alone, unless XI_FUZZ_GUIDED is set.
 */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed);

/* Each fuzzer takes its first few bytes as a choice of what to do. */
#define NUM_CHOICES 6

static unsigned short state[3];
static uint64_t       digest;
static int            is_guided;

static size_t below(size_t limit)
{
    return (size_t)nrand48(state) % limit;
}

static void print_digest(void)
{
    fprintf(stderr, "inputs: %016" PRIx64 "\n", digest);
}

static __attribute__((constructor)) void read_settings(void)
{
    const char *seed   = getenv("XI_FUZZ_SEED"),
               *guided = getenv("XI_FUZZ_GUIDED");
    uint64_t number    = (seed != NULL) ? strtoull(seed, NULL, 0) : 1;

    memcpy(state, &number, sizeof(state));
    is_guided = (guided != NULL) && (guided[0] != '\0');
    atexit(print_digest);
}

static uint8_t flips(void)
{
    switch (below(4)) {
    case 0:
        return UINT8_MAX;
    case 1:
        return below(UINT8_MAX + 1);
    default:
        return 1U << below(8);
    }
}

/* An input flips bits of a sound message. One that flips few gets the furthest,
 * so small numbers of flips are the most likely. */
static size_t generate(uint8_t *data, size_t size)
{
    size_t i, count, reach, length;

    memset(data, 0, size);
    for (i = 0; i < NUM_CHOICES; ++i) {
        data[i] = (below(i + 1) == 0) ? below(UINT8_MAX + 1) : 0;
    }

    reach = 1 + below(size);
    for (count = 1 + below((size_t)1 << below(8)); count > 0; --count) {
        length = (below(8) == 0) ? sizeof(uint64_t) : 1;
        i      = below(reach);
        memset(data + i, flips(), (length < size - i) ? length : 1);
    }
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed __attribute__((unused)))
{
    size_t i;

    size = is_guided ? LLVMFuzzerMutate(data, size, max_size) :
                       generate(data, max_size);
    for (i = 0; i < size; ++i) {
        digest = (digest * 257) + data[i];
    }
    return size;
}
