/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What services do with UCP. Prints each size with the nanoseconds for a round,
 * and checks the bytes of one more round.
 *
 * Usage: services malloc|mapped poll|sleep|away PATTERN CPU CPU BYTES:COUNT...
 *
 *   call      a message of this size, and an empty answer
 *   get, put  COUNT scattered blocks, a flush, and a notice
 *   lend      the server registers a buffer, and the client reads it
 *   idle      the server's processor time in each of COUNT seconds
 *
 * The server polls, sleeps on its worker, or is away and makes no call.
 */

#include "common.h"
#include "service_pair.h"

#define SECONDS    0.1
#define MIN_ROUNDS 5
#define MAX_ROUNDS 100000
#define MAX_COUNT  65536

typedef enum {
    NOTICE,
    CALL,
    LEND,
    ANSWER,
    END,
    NUM_KINDS
} kind_t;

static const ucp_request_param_t no_options;

static const char *pattern;
static int         is_away;
static size_t      size, count;
static unsigned    arrived[NUM_KINDS];
static loan_t      loan;
static size_t      blocks[MAX_COUNT][2]; /* where they lie, here and there */

static void fail(const char *text)
{
    fprintf(stderr, "services: %s\n", text);
    exit(EXIT_FAILURE);
}

static int is(const char *name)
{
    return strcmp(pattern, name) == 0;
}

static void say(kind_t kind, const void *data, size_t length)
{
    finish(ucp_am_send_nbx(side.ep, 0, &kind, sizeof(kind), data, length,
                           &no_options));
}

static void hear(kind_t kind)
{
    while (arrived[kind] == 0) {
        take_turn(-1);
    }
    --arrived[kind];
}

static void
on_data(void *request, ucs_status_t status, size_t length, void *arg)
{
    (void)length;
    (void)arg;
    must(status);
    ++arrived[CALL];
    ucp_request_free(request);
}

static ucs_status_t on_message(void *arg, const void *header,
                               size_t header_length, void *data, size_t length,
                               const ucp_am_recv_param_t *param)
{
    const ucp_request_param_t options = { .op_attr_mask =
                                                  UCP_OP_ATTR_FIELD_CALLBACK |
                                                  UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                                          .cb.recv_am = on_data };
    ucs_status_ptr_t          request;
    kind_t                    kind;

    (void)arg;
    if (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) {
        request = ucp_am_recv_data_nbx(side.worker, data, side.region, length,
                                       &options);
        must(UCS_PTR_IS_ERR(request) ? UCS_PTR_STATUS(request) : UCS_OK);
        return UCS_INPROGRESS;
    }

    memcpy(&kind, header, header_length);
    memcpy((kind == CALL) ? side.region : (char *)&loan, data, length);
    ++arrived[kind];
    return UCS_OK;
}

/* No two blocks in a row are near each other, and none comes again soon. */
static size_t block_at(size_t number, int is_server)
{
    return ((size > 0) && (is("get") || is("put"))) ?
                   (((number * 7368787) + is_server) % (REGION_SIZE / size) *
                    size) :
                   0;
}

static void access_blocks(void)
{
    const ucp_request_param_t options = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_MEMH | UCP_OP_ATTR_FLAG_MULTI_SEND,
        .memh         = side.memory
    };
    int              is_get = is("get");
    ucs_status_ptr_t request;
    size_t           i;

    for (i = 0; i < count; ++i) {
        request = is_get ? ucp_get_nbx(side.ep, side.region + blocks[i][0],
                                       size, side.remote + blocks[i][1],
                                       side.rkey, &options) :
                           ucp_put_nbx(side.ep, side.region + blocks[i][0],
                                       size, side.remote + blocks[i][1],
                                       side.rkey, &options);
        if (UCS_PTR_IS_PTR(request)) {
            ucp_request_free(request);
        } else {
            must(UCS_PTR_STATUS(request));
        }
    }

    finish(ucp_ep_flush_nbx(side.ep, &no_options));
    if (!is_away) {
        say(NOTICE, NULL, 0);
    }
}

/* The client's part. Returns its seconds. */
static double play_round(size_t round)
{
    size_t     i;
    ucp_rkey_h rkey;
    double     start;

    for (i = 0; i < count; ++i) {
        blocks[i][0] = block_at((round * count) + i, 0);
        blocks[i][1] = block_at((round * count) + i, 1);
    }

    start = now();
    if (is("call")) {
        say(CALL, side.region, size);
        hear(ANSWER);
    } else if (is("lend")) {
        say(LEND, NULL, 0);
        hear(ANSWER);
        must(ucp_ep_rkey_unpack(side.ep, loan.key, &rkey));
        finish(ucp_get_nbx(side.ep, side.region, size, loan.address, rkey,
                           &no_options));
        ucp_rkey_destroy(rkey);
    } else {
        access_blocks();
    }
    return now() - start;
}

static void serve(void)
{
    ucp_mem_h lent = NULL;

    while (!is_away && (arrived[END] == 0)) {
        take_turn(-1);
        for (; arrived[CALL] > 0; --arrived[CALL]) {
            say(ANSWER, NULL, 0);
        }
        for (; arrived[LEND] > 0; --arrived[LEND]) {
            must((lent == NULL) ? UCS_OK : ucp_mem_unmap(side.context, lent));
            lent = map(side.region, size);
            say(ANSWER, &loan, lend(lent, &loan));
        }
    }

    arrived[END] = 0;
    must((lent == NULL) ? UCS_OK : ucp_mem_unmap(side.context, lent));
}

/* Returns the client's median. */
static double play(double seconds, long min_rounds)
{
    static double times[MAX_ROUNDS];
    double        end = now() + seconds;
    long          rounds;

    if (side.is_server) {
        serve();
        times[0] = 0;
    } else {
        for (rounds = 0;
             (rounds < min_rounds) || ((rounds < MAX_ROUNDS) && (now() < end));
             ++rounds) {
            times[rounds] = play_round(rounds);
        }
        times[0] = median(times, rounds);
        if (!is_away) {
            say(END, NULL, 0);
        }
    }

    swap(&end, sizeof(end));
    return times[0];
}

static void check_one_round(void)
{
    static unsigned char salt;
    int            is_source = side.is_server == (is("get") || is("lend"));
    unsigned char *block;
    size_t         i, at;
    int            step;

    salt += 2;
    for (step = 0; step < 2; ++step) {
        for (i = 0; (i < count) && (is_source == (step == 0)); ++i) {
            block = (unsigned char *)side.region + block_at(i, side.is_server);
            for (at = 0; at < size; ++at) {
                if (is_source) {
                    block[at] = salt + i + (at % 251);
                } else if (block[at] !=
                           (unsigned char)(salt + i + (at % 251))) {
                    fail("wrong bytes arrived");
                }
            }
        }
        swap(&at, sizeof(at));
        play(0, step == 0);
    }
}

static double processor_time(void)
{
    struct timespec time;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
}

/* The first second lets it settle. */
static double idle(void)
{
    double used = 0, end;
    int    step;

    side.sleeps = 1;
    for (step = 0; step < 2; ++step) {
        used = processor_time();
        for (end = now() + ((step == 0) ? 1 : (double)count); now() < end;) {
            take_turn(1 + (int)((end - now()) * 1e3));
        }
    }

    used = (processor_time() - used) / (double)count;
    swap(&used, sizeof(used));
    return used;
}

int main(int argc, char **argv)
{
    double seconds;
    long   times;
    int    bytes, i;

    if (argc < 7) {
        fail("usage: services malloc|mapped poll|sleep|away PATTERN CPU CPU "
             "BYTES:COUNT...");
    }

    pattern = argv[3];
    pair_start(argv + 4, strcmp(argv[1], "mapped") == 0, on_message);
    say(ANSWER, NULL, 0);
    hear(ANSWER);
    play(0, 0);
    side.sleeps = side.is_server && (strcmp(argv[2], "sleep") == 0);
    is_away     = strcmp(argv[2], "away") == 0;

    /* Where pages are mapped, each side's first touch of one is a fault. */
    if (is("get") || is("put")) {
        size  = 16384;
        count = REGION_SIZE / size;
        play(0, 1);
    }

    for (i = 6; i < argc; ++i) {
        parse_point(argv[i], &bytes, &times);
        size  = bytes;
        count = times;
        if ((size == 0) || (count > MAX_COUNT) ||
            (size * count > REGION_SIZE)) {
            fail("that does not fit the region");
        }

        seconds = is("idle") ? idle() : play(SECONDS, MIN_ROUNDS);
        if (!is("idle")) {
            check_one_round();
        }
        if (!side.is_server) {
            printf("%d %.1f\n", bytes, seconds * 1e9);
        }
    }

    pair_end();
    return EXIT_SUCCESS;
}
