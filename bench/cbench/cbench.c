/* cbench times MPI operations; the same source runs on Tutti and on each peer.
 *
 *     mpiexec -n 2 cbench [-t SECONDS] KIND[:SIZE]...
 *
 * It spends about SECONDS on each argument, and prints the argument and the
 * microseconds that one operation took. docs/performance.md describes the kinds.
 * ../gobench is its twin: change both together. */
#include <mpi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    BATCHES = 5,    /* timed batches behind one figure */
    WINDOW = 64,    /* sends in flight */
    THREADS = 4,
    PERIOD = 65521, /* of the byte pattern; prime, so that a misplaced chunk shows */
};

static int rank, ranks;
static const char *current = "start"; /* the argument being run */

static _Noreturn void fail(const char *why) {
    fprintf(stderr, "cbench: rank %d: %s: %s\n", rank, current, why);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static inline void expect(bool right) {
    if (!right)
        fail("wrong data arrived");
}

static void *allocate(size_t bytes) {
    void *p;
    if (posix_memalign(&p, 4096, bytes + 1))
        fail("out of memory");
    return memset(p, 0, bytes);
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

/* A trial is the state of one argument. Before each batch, fill gives the data
 * new contents; loop is timed, and stamps and checks both ends of each message;
 * after the batch, check compares all that lies between the ends. */
struct trial {
    int size;
    int per;       /* operations in one turn of the loop */
    int seed;      /* the batch's number */
    uint64_t tick; /* turns made in earlier batches */
    void (*fill)(struct trial *);
    void (*loop)(struct trial *, long turns);
    void (*check)(struct trial *);

    void *send, *recv;
    bool from_mpi;     /* the buffers are from MPI_Alloc_mem */
    int outgoing;      /* blocks of size bytes in send */
    int incoming;      /* and in recv */
    int sender;        /* of the incoming blocks, or one of the senders below */
    int count;         /* doubles in a message */
    int *places;       /* where they lie, for a derived datatype */
    MPI_Datatype type; /* set if places is */
    MPI_Request *requests;
    void **exposed; /* send or recv, if that is rank 1's part of window */
    MPI_Win window;
    bool filed; /* file is open */
    MPI_File file;
};

/* The senders that are no rank. */
enum {
    EVERY_RANK = -1,       /* from each rank, its block for this one */
    EVERY_RANK_ALIKE = -2, /* from each rank, its only block */
    SCATTERER = -3,        /* from rank 0, its block for this one */
};

/* ---- Blocks of bytes ---- */

static inline void stamp(char *block, int size, uint64_t v) {
    if (size >= 8)
        memcpy(block, &v, 8);
    else if (size > 0)
        block[0] = (char)v;
    if (size >= 16)
        memcpy(block + size - 8, &v, 8);
}

static inline bool stamped(const char *block, int size, uint64_t v) {
    if (size < 8)
        return size == 0 || block[0] == (char)v;
    return !memcmp(block, &v, 8) && (size < 16 || !memcmp(block + size - 8, &v, 8));
}

static inline char *block_at(const struct trial *t, void *buffer, int index) {
    return (char *)buffer + (size_t)index * t->size;
}

/* pattern returns the PERIOD bytes that repeat between the stamps of a block. */
static const char *pattern(int seed, int sender, int index) {
    static char table[2 * PERIOD];
    static bool made;
    if (!made) {
        uint32_t x = 1;
        for (int i = 0; i < PERIOD; i++)
            table[i] = table[PERIOD + i] = (char)((x = x * 1664525 + 1013904223) >> 24);
        made = true;
    }
    return table + (seed * 7919 + sender * 257 + index) % PERIOD;
}

static long body_start(long size) { return size >= 8 ? 8 : 1; }
static long body_end(long size) { return size >= 16 ? size - 8 : size; }
static long chunk(long at, long end) { return end - at < PERIOD ? end - at : PERIOD; }

static void fill_blocks(struct trial *t) {
    for (int b = 0; b < t->outgoing; b++)
        for (long at = body_start(t->size), end = body_end(t->size); at < end; at += PERIOD)
            memcpy(block_at(t, t->send, b) + at, pattern(t->seed, rank, b), chunk(at, end));
}

static void check_blocks(struct trial *t) {
    for (int b = 0; b < t->incoming; b++) {
        const char *want = t->sender == EVERY_RANK         ? pattern(t->seed, b, rank)
                           : t->sender == EVERY_RANK_ALIKE ? pattern(t->seed, b, 0)
                           : t->sender == SCATTERER        ? pattern(t->seed, 0, rank)
                                                           : pattern(t->seed, t->sender, b);
        for (long at = body_start(t->size), end = body_end(t->size); at < end; at += PERIOD)
            expect(!memcmp(block_at(t, t->recv, b) + at, want, chunk(at, end)));
    }
}

static void use_blocks(struct trial *t, int outgoing, int incoming, int sender) {
    t->outgoing = outgoing, t->incoming = incoming, t->sender = sender;
    t->fill = fill_blocks, t->check = check_blocks;
    if (t->from_mpi) {
        MPI_Alloc_mem((MPI_Aint)outgoing * t->size, MPI_INFO_NULL, &t->send);
        MPI_Alloc_mem((MPI_Aint)incoming * t->size, MPI_INFO_NULL, &t->recv);
    } else {
        t->send = allocate((size_t)outgoing * t->size);
        t->recv = allocate((size_t)incoming * t->size);
    }
}

/* ---- Point-to-point ---- */

static void pingpong(struct trial *t, long turns) {
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        if (rank == 1)
            MPI_Recv(t->recv, t->size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        stamp(t->send, t->size, v);
        MPI_Send(t->send, t->size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
        if (rank == 0)
            MPI_Recv(t->recv, t->size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        expect(stamped(t->recv, t->size, v));
    }
}

static void open_pingpong(struct trial *t) {
    use_blocks(t, 1, 1, 1 - rank);
    t->loop = pingpong, t->per = 2;
}

static void open_alloc(struct trial *t) {
    t->from_mpi = true;
    open_pingpong(t);
}

/* A volatile copy, because gcc takes MPICH's constant for an array too short to hold the statuses. */
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;

/* stream_lane sends windows from rank 0 to rank 1, which acknowledges each.
 * A lane has its own tag and its own blocks. */
static void stream_lane(struct trial *t, long turns, int lane) {
    MPI_Request requests[WINDOW];
    char *blocks = block_at(t, rank == 0 ? t->send : t->recv, lane * WINDOW);
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        if (rank == 0) {
            for (int i = 0; i < WINDOW; i++) {
                stamp(block_at(t, blocks, i), t->size, v + i);
                MPI_Isend(block_at(t, blocks, i), t->size, MPI_BYTE, 1, lane, MPI_COMM_WORLD, &requests[i]);
            }
            MPI_Waitall(WINDOW, requests, no_statuses);
            MPI_Recv(NULL, 0, MPI_BYTE, 1, lane, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            for (int i = 0; i < WINDOW; i++)
                MPI_Irecv(block_at(t, blocks, i), t->size, MPI_BYTE, 0, lane, MPI_COMM_WORLD, &requests[i]);
            MPI_Waitall(WINDOW, requests, no_statuses);
            for (int i = 0; i < WINDOW; i++)
                expect(stamped(block_at(t, blocks, i), t->size, v + i));
            MPI_Send(NULL, 0, MPI_BYTE, 0, lane, MPI_COMM_WORLD);
        }
    }
}

static void use_one_way(struct trial *t, int messages) {
    use_blocks(t, rank == 0 ? messages : 0, rank == 1 ? messages : 0, 0);
    t->per = messages;
}

static void stream(struct trial *t, long turns) { stream_lane(t, turns, 0); }

static void open_stream(struct trial *t) {
    use_one_way(t, WINDOW);
    t->loop = stream;
}

struct lane {
    pthread_t thread;
    struct trial *trial;
    long turns;
    int number;
};

static void *run_lane(void *arg) {
    struct lane *l = arg;
    stream_lane(l->trial, l->turns, l->number);
    return NULL;
}

static void threads(struct trial *t, long turns) {
    struct lane lanes[THREADS];
    for (int i = 0; i < THREADS; i++) {
        lanes[i] = (struct lane){.trial = t, .turns = turns, .number = i};
        if (pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]))
            fail("cannot start a thread");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(lanes[i].thread, NULL);
}

static void open_threads(struct trial *t) {
    use_one_way(t, THREADS * WINDOW);
    t->loop = threads;
}

static void reverse(struct trial *t, long turns) {
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        if (rank == 0) {
            MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            for (int tag = t->per - 1; tag >= 0; tag--) {
                stamp(block_at(t, t->send, tag), 8, v + tag);
                MPI_Send(block_at(t, t->send, tag), 8, MPI_BYTE, 1, tag, MPI_COMM_WORLD);
            }
        } else {
            for (int tag = 0; tag < t->per; tag++)
                MPI_Irecv(block_at(t, t->recv, tag), 8, MPI_BYTE, 0, tag, MPI_COMM_WORLD, &t->requests[tag]);
            MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
            MPI_Waitall(t->per, t->requests, no_statuses);
            for (int tag = 0; tag < t->per; tag++)
                expect(stamped(block_at(t, t->recv, tag), 8, v + tag));
        }
    }
}

/* The size is the number of receives; each takes 8 bytes. */
static void open_reverse(struct trial *t) {
    int messages = t->size > 0 ? t->size : 1;
    t->size = 8;
    use_one_way(t, messages);
    t->requests = allocate(messages * sizeof *t->requests);
    t->loop = reverse;
}

/* ---- One-sided: rank 0 is the origin, and completes each access ---- */

/* expose puts a window, locked until the trial ends, in the place of a buffer of rank 1's. */
static void expose(struct trial *t, void **buffer) {
    void *part;
    MPI_Win_allocate(t->size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &t->window);
    MPI_Win_lock_all(0, t->window);
    memset(part, 0, t->size);
    MPI_Win_sync(t->window);
    t->exposed = buffer;
    if (rank == 1) {
        free(*buffer);
        *buffer = part;
    }
}

static void put(struct trial *t, long turns) {
    for (uint64_t v = t->tick; v < t->tick + turns && rank == 0; v++) {
        stamp(t->send, t->size, v);
        MPI_Put(t->send, t->size, MPI_BYTE, 1, 0, t->size, MPI_BYTE, t->window);
        MPI_Win_flush(1, t->window);
    }
}

static void check_put(struct trial *t) {
    check_blocks(t);
    expect(rank == 0 || stamped(t->recv, t->size, t->tick - 1));
}

static void open_put(struct trial *t) {
    use_blocks(t, rank == 0, rank == 1, 0);
    expose(t, &t->recv);
    t->loop = put, t->check = check_put;
}

static void get(struct trial *t, long turns) {
    while (turns-- && rank == 0) {
        stamp(t->recv, t->size, 1);
        MPI_Get(t->recv, t->size, MPI_BYTE, 1, 0, t->size, MPI_BYTE, t->window);
        MPI_Win_flush(1, t->window);
        expect(stamped(t->recv, t->size, 0));
    }
}

static void open_get(struct trial *t) {
    use_blocks(t, rank == 1, rank == 0, 1);
    expose(t, &t->send);
    t->loop = get;
}

static void fetch(struct trial *t, long turns) {
    for (uint64_t v = t->tick, one = 1, old; v < t->tick + turns && rank == 0; v++) {
        MPI_Fetch_and_op(&one, &old, MPI_UINT64_T, 1, 0, MPI_SUM, t->window);
        MPI_Win_flush(1, t->window);
        expect(old == v);
    }
}

static void open_fetch(struct trial *t) {
    t->size = 8;
    expose(t, &t->recv);
    t->loop = fetch;
}

/* ---- Derived datatypes ---- */

static int extent(const struct trial *t) { return t->places[t->count - 1] + 1; }

static void fill_places(struct trial *t) {
    for (int i = 0; i < extent(t); i++) {
        ((double *)t->send)[i] = i + t->seed + rank;
        ((double *)t->recv)[i] = -1;
    }
}

static void check_places(struct trial *t) {
    for (int i = 1, next = 1; i < extent(t) - 1; i++) {
        bool sent = i == t->places[next];
        expect(((double *)t->recv)[i] == (sent ? i + t->seed + 1 - rank : -1));
        next += sent;
    }
}

static void typed_pingpong(struct trial *t, long turns) {
    double *send = t->send, *recv = t->recv;
    int last = extent(t) - 1;
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        if (rank == 1)
            MPI_Recv(recv, 1, t->type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        send[0] = send[last] = v;
        MPI_Send(send, 1, t->type, 1 - rank, 0, MPI_COMM_WORLD);
        if (rank == 0)
            MPI_Recv(recv, 1, t->type, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        expect(recv[0] == v && recv[last] == v);
    }
}

static void use_places(struct trial *t) {
    MPI_Type_commit(&t->type);
    t->send = allocate(extent(t) * sizeof(double));
    t->recv = allocate(extent(t) * sizeof(double));
    t->fill = fill_places, t->loop = typed_pingpong, t->check = check_places, t->per = 2;
}

/* Every second double. */
static void open_strided(struct trial *t) {
    t->places = allocate(t->count * sizeof(int));
    for (int i = 0; i < t->count; i++)
        t->places[i] = 2 * i;
    MPI_Type_vector(t->count, 1, 2, MPI_DOUBLE, &t->type);
    use_places(t);
}

/* Runs of 1 to 8 doubles with gaps of 1 to 4, in no regular order. */
static void open_indexed(struct trial *t) {
    int *lengths = allocate(t->count * sizeof(int)), *starts = allocate(t->count * sizeof(int)), runs = 0;
    t->places = allocate(t->count * sizeof(int));
    uint32_t x = 1;
    for (int placed = 0, at = 0; placed < t->count; runs++) {
        x = x * 1664525 + 1013904223;
        for (starts[runs] = at; lengths[runs] <= (int)(x >> 29) && placed < t->count; lengths[runs]++)
            t->places[placed++] = at++;
        at += 1 + (x >> 27 & 3);
    }
    MPI_Type_indexed(runs, lengths, starts, MPI_DOUBLE, &t->type);
    free(lengths);
    free(starts);
    use_places(t);
}

/* ---- Collectives ---- */

static void barrier(struct trial *t, long turns) {
    while (turns--)
        MPI_Barrier(MPI_COMM_WORLD);
}

static void open_barrier(struct trial *t) { t->loop = barrier; }

/* sum_of is the sum over all ranks of v + rank. */
static inline double sum_of(double v) { return v * ranks + ranks * (ranks - 1) / 2; }

static void fill_terms(struct trial *t) {
    for (int i = 0; i < t->count; i++)
        ((double *)t->send)[i] = i + t->seed + rank;
}

static void check_sums(struct trial *t) {
    for (int i = 1; i < t->count - 1; i++)
        expect(((double *)t->recv)[i] == sum_of(i + t->seed));
}

static void allreduce(struct trial *t, long turns) {
    double *send = t->send, *recv = t->recv;
    int last = t->count - 1;
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        send[0] = send[last] = v + rank;
        MPI_Allreduce(send, recv, t->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        expect(recv[0] == sum_of(v) && recv[last] == sum_of(v));
    }
}

static void open_allreduce(struct trial *t) {
    t->send = allocate(t->count * sizeof(double));
    t->recv = allocate(t->count * sizeof(double));
    t->fill = fill_terms, t->loop = allreduce, t->check = check_sums;
}

static void bcast(struct trial *t, long turns) {
    char *buffer = rank == 0 ? t->send : t->recv;
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        if (rank == 0)
            stamp(buffer, t->size, v);
        MPI_Bcast(buffer, t->size, MPI_BYTE, 0, MPI_COMM_WORLD);
        expect(stamped(buffer, t->size, v));
    }
}

static void open_bcast(struct trial *t) {
    use_blocks(t, rank == 0, rank != 0, 0);
    t->loop = bcast;
}

static void alltoall(struct trial *t, long turns) {
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        for (int to = 0; to < ranks; to++)
            stamp(block_at(t, t->send, to), t->size, v + rank * ranks + to);
        MPI_Alltoall(t->send, t->size, MPI_BYTE, t->recv, t->size, MPI_BYTE, MPI_COMM_WORLD);
        for (int from = 0; from < ranks; from++)
            expect(stamped(block_at(t, t->recv, from), t->size, v + from * ranks + rank));
    }
}

static void open_alltoall(struct trial *t) {
    use_blocks(t, ranks, ranks, EVERY_RANK);
    t->loop = alltoall;
}

static void gathering(struct trial *t, long turns, bool to_all) {
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        stamp(t->send, t->size, v + rank);
        if (to_all)
            MPI_Allgather(t->send, t->size, MPI_BYTE, t->recv, t->size, MPI_BYTE, MPI_COMM_WORLD);
        else
            MPI_Gather(t->send, t->size, MPI_BYTE, t->recv, t->size, MPI_BYTE, 0, MPI_COMM_WORLD);
        for (int from = 0; from < t->incoming; from++)
            expect(stamped(block_at(t, t->recv, from), t->size, v + from));
    }
}

static void allgather(struct trial *t, long turns) { gathering(t, turns, true); }
static void gather(struct trial *t, long turns) { gathering(t, turns, false); }

static void open_allgather(struct trial *t) {
    use_blocks(t, 1, ranks, EVERY_RANK_ALIKE);
    t->loop = allgather;
}

static void open_gather(struct trial *t) {
    use_blocks(t, 1, rank == 0 ? ranks : 0, EVERY_RANK_ALIKE);
    t->loop = gather;
}

static void scatter(struct trial *t, long turns) {
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        for (int to = 0; to < t->outgoing; to++)
            stamp(block_at(t, t->send, to), t->size, v + to);
        MPI_Scatter(t->send, t->size, MPI_BYTE, t->recv, t->size, MPI_BYTE, 0, MPI_COMM_WORLD);
        expect(stamped(t->recv, t->size, v + rank));
    }
}

static void open_scatter(struct trial *t) {
    use_blocks(t, rank == 0 ? ranks : 0, 1, SCATTERER);
    t->loop = scatter;
}

static void fill_shares(struct trial *t) {
    for (long i = 0; i < (long)ranks * t->count; i++)
        ((double *)t->send)[i] = i + t->seed + rank;
}

static void check_share(struct trial *t) {
    for (long i = 1; i < t->count; i++)
        expect(((double *)t->recv)[i] == sum_of((long)rank * t->count + i + t->seed));
}

static void reduce_scatter(struct trial *t, long turns) {
    double *send = t->send, *recv = t->recv;
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        for (long to = 0; to < ranks; to++)
            send[to * t->count] = v + to + rank;
        MPI_Reduce_scatter_block(send, recv, t->count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        expect(recv[0] == sum_of(v + rank));
    }
}

static void open_reduce_scatter(struct trial *t) {
    t->send = allocate(ranks * sizeof(double) * t->count);
    t->recv = allocate(t->count * sizeof(double));
    t->fill = fill_shares, t->loop = reduce_scatter, t->check = check_share;
}

/* One colour, with keys that rotate the ranks by one more place each turn. */
static void split(struct trial *t, long turns) {
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        MPI_Comm comm;
        int key = (v + rank) % ranks, got;
        MPI_Comm_split(MPI_COMM_WORLD, 0, key, &comm);
        MPI_Comm_rank(comm, &got);
        expect(got == key);
        MPI_Comm_free(&comm);
    }
}

static void open_split(struct trial *t) { t->loop = split; }

/* ---- Measuring ---- */

static double largest(double mine) {
    double all;
    MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return all;
}

/* batch returns the seconds that the slowest rank took, so all ranks agree on what to do next. */
static double batch(struct trial *t, long turns) {
    t->seed++;
    if (t->fill)
        t->fill(t);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now();
    t->loop(t, turns);
    double took = largest(now() - start);
    t->tick += turns;
    if (t->check)
        t->check(t);
    return took;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* measure lengthens the batches until they fill their share of the budget, and
 * returns the median. It makes fewer batches when single turns overrun the budget. */
static double measure(struct trial *t, double budget) {
    double share = budget / BATCHES, spent = 0, samples[BATCHES];
    long turns = 1;
    int n = 0;
    batch(t, 1); /* connects, and faults pages in */
    while (n < BATCHES && spent < 3 * budget) {
        double took = batch(t, turns);
        if (took < share / 2) {
            turns = took < share / 8 ? turns * 8 : (long)(turns * share / took);
            n = 0, spent = 0;
            continue;
        }
        samples[n++] = took / turns / t->per * 1e6;
        spent += took;
    }
    qsort(samples, n, sizeof *samples, ascending);
    return samples[(n - 1) / 2];
}

/* ---- Files: the ranks own runs of FILE_RUN bytes in turn ---- */

enum { FILE_RUN = 256 };

static void open_file(struct trial *t) {
    char name[64];
    MPI_Datatype run, tile;
    snprintf(name, sizeof name, "/tmp/cbench.%.0f", largest(getpid()));
    if (MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &t->file))
        fail("cannot create a file in /tmp");
    t->filed = true;
    MPI_File_set_errhandler(t->file, MPI_ERRORS_ARE_FATAL);
    MPI_Type_contiguous(FILE_RUN, MPI_BYTE, &run);
    MPI_Type_create_resized(run, 0, ranks * FILE_RUN, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(t->file, rank * FILE_RUN, MPI_BYTE, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&run);
    MPI_Type_free(&tile);
    use_blocks(t, 1, 1, rank);
}

static void write_all(struct trial *t, long turns) {
    for (uint64_t v = t->tick; v < t->tick + turns; v++) {
        stamp(t->send, t->size, v);
        MPI_File_write_at_all(t->file, 0, t->send, t->size, MPI_BYTE, MPI_STATUS_IGNORE);
    }
}

static void check_written(struct trial *t) {
    MPI_File_read_at(t->file, 0, t->recv, t->size, MPI_BYTE, MPI_STATUS_IGNORE);
    expect(stamped(t->recv, t->size, t->tick - 1));
    check_blocks(t);
}

static void open_write_all(struct trial *t) {
    open_file(t);
    t->loop = write_all, t->check = check_written;
}

static void fill_file(struct trial *t) {
    fill_blocks(t);
    MPI_File_write_at_all(t->file, 0, t->send, t->size, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void read_all(struct trial *t, long turns) {
    while (turns--) {
        stamp(t->recv, t->size, 1);
        MPI_File_read_at_all(t->file, 0, t->recv, t->size, MPI_BYTE, MPI_STATUS_IGNORE);
        expect(stamped(t->recv, t->size, 0));
    }
}

static void open_read_all(struct trial *t) {
    open_file(t);
    t->fill = fill_file, t->loop = read_all;
}

static void close_trial(struct trial *t) {
    if (t->filed)
        MPI_File_close(&t->file);
    if (t->exposed) {
        MPI_Win_unlock_all(t->window);
        MPI_Win_free(&t->window);
        if (rank == 1)
            *t->exposed = NULL;
    }
    if (t->from_mpi) {
        MPI_Free_mem(t->send);
        MPI_Free_mem(t->recv);
    } else {
        free(t->send);
        free(t->recv);
    }
    if (t->places)
        MPI_Type_free(&t->type);
    free(t->places);
    free(t->requests);
}

static double cpu_seconds(void) {
    struct rusage u;
    getrusage(RUSAGE_SELF, &u);
    return u.ru_utime.tv_sec + u.ru_stime.tv_sec + (u.ru_utime.tv_usec + u.ru_stime.tv_usec) * 1e-6;
}

/* idle_cpu returns the percentage of a core that a rank uses while it waits a second for rank 0. */
static double idle_cpu(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now(), used = cpu_seconds();
    if (rank == 0) {
        for (struct timespec left = {.tv_sec = 1}; nanosleep(&left, &left);)
            ;
        for (int to = 1; to < ranks; to++)
            MPI_Send(NULL, 0, MPI_BYTE, to, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return largest(100 * (cpu_seconds() - used) / (now() - start));
}

/* idle_memory returns the most megabytes that any rank shares with no other process. */
static double idle_memory(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    FILE *f = fopen("/proc/self/smaps_rollup", "r");
    if (!f)
        fail("cannot read /proc/self/smaps_rollup");
    long total = 0, kib;
    for (char line[256]; fgets(line, sizeof line, f);)
        if (sscanf(line, "Private_%*s %ld", &kib) == 1)
            total += kib;
    fclose(f);
    return largest(total * 1024 / 1e6);
}

static const struct kind {
    const char *name;
    void (*open)(struct trial *);
    bool pair; /* needs exactly two ranks */
} kinds[] = {
    {"pingpong", open_pingpong, true}, {"alloc", open_alloc, true},     {"stream", open_stream, true},
    {"put", open_put, true},           {"get", open_get, true},         {"fetch", open_fetch, true},
    {"threads", open_threads, true},   {"reverse", open_reverse, true}, {"strided", open_strided, true},
    {"indexed", open_indexed, true},   {"barrier", open_barrier},       {"allreduce", open_allreduce},
    {"bcast", open_bcast},             {"alltoall", open_alltoall},     {"split", open_split},
    {"allgather", open_allgather},     {"gather", open_gather},         {"scatter", open_scatter},
    {"writeall", open_write_all},      {"readall", open_read_all},
    {"reducescatter", open_reduce_scatter},
};

static int parse_size(const char *text) {
    char *unit;
    long n = strtol(text, &unit, 10);
    int shift = !strcmp(unit, "K") ? 10 : !strcmp(unit, "M") ? 20 : 0;
    if (unit == text || (*unit && !shift) || n < 0 || n > (1L << 30) >> shift)
        fail("the size must be a number, with K or M if wanted, up to 1024M");
    return n << shift;
}

static double run(const char *arg, double budget) {
    if (!strcmp(arg, "idle-cpu"))
        return idle_cpu();
    if (!strcmp(arg, "idle-memory"))
        return idle_memory();
    size_t length = strcspn(arg, ":");
    for (const struct kind *k = kinds; k < kinds + sizeof kinds / sizeof *kinds; k++) {
        if (strlen(k->name) != length || strncmp(k->name, arg, length))
            continue;
        if (k->pair && ranks != 2)
            fail("needs 2 ranks");
        struct trial t = {.size = arg[length] ? parse_size(arg + length + 1) : 0, .per = 1};
        t.count = t.size > 8 ? (t.size + 7) / 8 : 1;
        k->open(&t);
        double micros = measure(&t, budget);
        close_trial(&t);
        return micros;
    }
    fail("unknown kind");
}

int main(int argc, char **argv) {
    /* Peers are slower with locks, so ask for them only when they are needed. */
    int level = MPI_THREAD_SINGLE, provided;
    for (int i = 1; i < argc; i++)
        if (!strncmp(argv[i], "threads", 7))
            level = MPI_THREAD_MULTIPLE;
    MPI_Init_thread(&argc, &argv, level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (provided < level)
        fail("no MPI_THREAD_MULTIPLE");

    /* With no arguments, this is the program that the start rows launch. */
    expect(largest(rank) == ranks - 1);

    int first = argc > 2 && !strcmp(argv[1], "-t") ? 3 : 1;
    double budget = first == 3 ? atof(argv[2]) : 0.1;
    if (!(budget > 0))
        fail("-t needs a positive number of seconds");
    for (int i = first; i < argc; i++) {
        double figure = run(current = argv[i], budget);
        if (rank == 0) {
            printf("%s %.5g\n", current, figure);
            fflush(stdout);
        }
    }
    if (argc == 1 && rank == 0)
        printf("ranks %d\n", ranks);
    return MPI_Finalize();
}
