// Runs a kernel's blocks one after another, with each thread as a fiber, and checks what they do.
//
// A thread runs until it must wait for others. Races do not depend on that order: two accesses to
// a byte race if they are by different threads, with no barrier between them, unless both read or
// both are atomic.

#include "runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

#define EXPORTED __attribute__((visibility("default")))
#define INLINED static inline __attribute__((always_inline))

enum { WARP = 32, MOST_THREADS = 256, STACK_BYTES = 4 << 20 };
enum { MOST_SHARED_BYTES = 48 << 10, MOST_LOCAL_BYTES = 16 << 10, UNINITIALISED = 0xA5 };

typedef enum { READ, WRITE, ATOMIC, KINDS } Kind;
static const char *const KIND_NAMES[] = {"a read", "a write", "an atomic update"};

// Accesses of one kind to an 8-byte word. Each field has a byte for each of the word's bytes.
typedef struct {
    u64 accessed;  // 0xFF if it was
    u64 thread;    // which did it last
    u64 several;   // not 0 if another did it too
} Accesses;

// What has happened to an 8-byte word. An epoch is the time between two barriers of a block.
typedef struct {
    u64 epoch;
    Accesses in_epoch[KINDS];
    u32 line[KINDS];
    u8 in_block[KINDS], in_earlier_blocks[KINDS];  // a bit for each byte
} History;

EXPORTED const u64 history_bytes = sizeof(History);

// This struct and the next are declared in device.py too.
typedef struct {
    u8 *start;
    u64 size;
    History *histories;  // of its words
} Area;

typedef struct {
    u64 blocks, threads, backwards;
    u64 *arguments;
    Area *areas;
    u64 area_count;
    u64 epoch;  // it counts on from one launch to the next
    u64 instructions, issued, alone, barriers;
    u64 fault_address;
    char fault[256];
} Launch;

typedef enum { READY, AT_SHUFFLE, AT_BARRIER, ENDED } State;
typedef void *Jump[5];

typedef struct {
    Jump resume;
    State state;
    int line;      // at which it waits
    int shuffles;  // so far
    u64 executed;
    u8 local[MOST_LOCAL_BYTES];
} Thread;

u32 thread_index, block_index, block_threads;
u64 executed;

static Launch *launch;
static u64 launch_epoch, block_epoch;  // their first
static Thread threads[MOST_THREADS];
static Jump scheduler, on_fault;
static u8 shared[MOST_SHARED_BYTES];
static History shared_histories[MOST_SHARED_BYTES / 8];

// Fibers. `swapcontext` would make a system call at every switch, so it only starts them.
// `noipa` stops the compiler from assuming that a register survives a switch.

static __attribute__((noipa, noreturn)) void jump(Jump to) { __builtin_longjmp(to, 1); }

static __attribute__((noipa)) void switch_fiber(Jump from, Jump to) {
    if (!__builtin_setjmp(from)) jump(to);
}

static __attribute__((noreturn)) void fail(int line, u64 address, const char *format, ...) {
    char what[160];
    va_list values;
    va_start(values, format);
    vsnprintf(what, sizeof what, format, values);
    va_end(values);
    snprintf(launch->fault, sizeof launch->fault, "%s, at line %d in thread %u of block %u", what,
             line, thread_index, block_index);
    launch->fault_address = address;
    jump(on_fault);
}

static void wait_at(State state, int line) {
    Thread *thread = &threads[thread_index];
    thread->state = state;
    thread->line = line;
    switch_fiber(thread->resume, scheduler);
}

static void run_fiber(void) {
    for (;;) {
        wait_at(ENDED, 0);
        enter_kernel(launch->arguments);
    }
}

// Give a thread a fiber that runs the kernel each time that it is resumed after its end.
static __attribute__((noipa)) void start_fiber(void) {
    static void *stacks[MOST_THREADS];
    static ucontext_t context;
    void **stack = &stacks[thread_index];
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    if (!*stack) *stack = mmap(0, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
    getcontext(&context);
    // Stacks of unequal length do not all compete for the same lines of the cache.
    context.uc_stack = (stack_t){.ss_sp = *stack, .ss_size = STACK_BYTES - 1088 * thread_index};
    makecontext(&context, run_fiber, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

// Memory

static void begin_epoch(History *history) {
    if (history->epoch < launch_epoch) memset(history, 0, sizeof *history);
    for (Kind kind = 0; kind < KINDS && history->epoch < block_epoch; kind++) {
        history->in_earlier_blocks[kind] |= history->in_block[kind];
        history->in_block[kind] = 0;
    }
    memset(history->in_epoch, 0, sizeof history->in_epoch);
    history->epoch = launch->epoch;
}

INLINED void check_races(History *history, Kind kind, u64 address, int size, int line) {
    u64 bytes = ~0ULL >> (64 - 8 * size) << 8 * (address & 7);
    u64 me = thread_index * 0x0101010101010101ULL;
    u8 bits = ((1 << size) - 1) << (address & 7);
    if (history->epoch != launch->epoch) begin_epoch(history);
    for (Kind other = 0; other < KINDS; other++) {
        if (other == kind && kind != WRITE) continue;
        Accesses *past = &history->in_epoch[other];
        if (bytes & past->accessed & (past->several | (past->thread ^ me)))
            fail(line, address, "race: %s after %s by another thread (line %u)", KIND_NAMES[kind],
                 KIND_NAMES[other], history->line[other]);
        if (bits & history->in_earlier_blocks[other])
            fail(line, address, "race: %s after %s by another block", KIND_NAMES[kind],
                 KIND_NAMES[other]);
    }
    Accesses *own = &history->in_epoch[kind];
    own->several |= bytes & own->accessed & (own->thread ^ me);
    own->thread = (own->thread & ~bytes) | (me & bytes);
    own->accessed |= bytes;
    history->in_block[kind] |= bits;
    history->line[kind] = line;
}

void check_alignment(u64 address, int size, int line) {
    if (address & (size - 1)) fail(line, address, "misaligned access of %d bytes", size);
}

// Check an access, and return where its bytes are on the host.
INLINED u8 *locate(Space space, u64 address, int size, Kind kind, int line) {
    u64 number = address >> OFFSET_BITS, offset = address & (START_OF(1) - 1);
    if (space == SHARED || space == LOCAL) {
        if (number != NULL_AREA) fail(line, address, "address of the wrong space");
        number = space == SHARED ? SHARED_AREA : LOCAL_AREA;
        address += START_OF(number);
    } else if (space == GLOBAL && (number == SHARED_AREA || number == LOCAL_AREA)) {
        fail(line, address, "address of the wrong space");
    }
    Area *area = &launch->areas[number < launch->area_count ? number : NULL_AREA];
    if (offset + size > area->size) fail(line, address, "%s out of bounds", KIND_NAMES[kind]);
    check_alignment(address, size, line);
    if (area->histories) check_races(&area->histories[offset / 8], kind, address, size, line);
    return area->start + offset;
}

INLINED u64 read_bytes(u8 *at, int size) {
    return size == 8 ? *(u64 *)at : size == 4 ? *(u32 *)at : size == 2 ? *(u16 *)at : *at;
}

u64 load(Space space, u64 address, int size, int line) {
    return read_bytes(locate(space, address, size, READ, line), size);
}

void store(Space space, u64 address, int size, u64 value, int line) {
    memcpy(locate(space, address, size, WRITE, line), &value, size);
}

u64 atomic_add(Space space, u64 address, int size, u64 amount, int line) {
    u8 *at = locate(space, address, size, ATOMIC, line);
    u64 before = read_bytes(at, size), after = before + amount;
    memcpy(at, &after, size);
    return before;
}

// Waiting for other threads

void barrier(int line) { wait_at(AT_BARRIER, line); }

// Return the values of all the lanes of this warp. A shuffle orders no access to memory.
static u32 *exchange(u32 value, u32 mask, int line) {
    static u32 values[2][MOST_THREADS];  // a lane may give its next before another has read this
    if (mask != ~0U) fail(line, 0, "shuffle with the mask %#x, which leaves lanes out", mask);
    u32 *given = values[threads[thread_index].shuffles++ % 2];
    given[thread_index] = value;
    wait_at(AT_SHUFFLE, line);
    return given + thread_index / WARP * WARP;
}

u32 shuffle_xor(u32 value, u32 lane_bits, u32 clamp, u32 mask, int line) {
    if (clamp != WARP - 1) fail(line, 0, "shuffle within part of a warp");
    return exchange(value, mask, line)[(thread_index ^ lane_bits) % WARP];
}

s32 warp_max(s32 value, u32 mask, int line) {
    s32 *values = (s32 *)exchange(value, mask, line);
    for (int lane = 0; lane < WARP; lane++) value = values[lane] > value ? values[lane] : value;
    return value;
}

// Running a block

static void run_ready_threads(void) {
    for (u32 turn = 0; turn < block_threads; turn++) {
        thread_index = launch->backwards ? block_threads - 1 - turn : turn;
        Thread *thread = &threads[thread_index];
        launch->areas[LOCAL_AREA].start = thread->local;
        executed = 0;
        if (thread->state == READY) switch_fiber(scheduler, thread->resume);
        thread->executed = executed;
    }
}

// A warp issues at least as many instructions as its busiest lane executes between two waits.
static void count_instructions(void) {
    u64 first = threads[0].executed, most_of_others = 0;
    for (u32 warp = 0; warp < block_threads; warp += WARP) {
        u64 most = 0;
        for (u32 index = warp; index < warp + WARP; index++) {
            u64 own = threads[index].executed;
            launch->instructions += own;
            if (own > most) most = own;
            if (index > 0 && own > most_of_others) most_of_others = own;
        }
        launch->issued += most;
    }
    if (first > most_of_others) launch->alone += first - most_of_others;
}

// If any of these threads waits in this state, check that all wait with it, and let them go on.
static int release(u32 first, u32 count, State state) {
    Thread *waiting = 0;
    for (u32 index = first; index < first + count && !waiting; index++)
        if (threads[index].state == state) waiting = &threads[index];
    if (!waiting) return 0;
    for (thread_index = first; thread_index < first + count; thread_index++) {
        Thread *thread = &threads[thread_index];
        if (thread->state != state || thread->line != waiting->line)
            fail(thread->line, 0, "missed the %s of line %d by %s",
                 state == AT_BARRIER ? "barrier" : "shuffle", waiting->line,
                 thread->state == ENDED ? "ending" : "waiting elsewhere");
        thread->state = READY;
    }
    return 1;
}

static void run_block(void) {
    block_epoch = ++launch->epoch;
    memset(shared, UNINITIALISED, shared_bytes);
    memset(shared_histories, 0, (shared_bytes + 7) / 8 * sizeof(History));
    for (u32 index = 0; index < block_threads; index++) {
        threads[index].state = READY;
        threads[index].shuffles = 0;
        memset(threads[index].local, UNINITIALISED, local_bytes);
    }
    for (;;) {
        run_ready_threads();
        count_instructions();
        int shuffled = 0;
        for (u32 warp = 0; warp < block_threads; warp += WARP)
            shuffled |= release(warp, WARP, AT_SHUFFLE);
        if (shuffled) continue;
        if (!release(0, block_threads, AT_BARRIER)) return;
        launch->epoch++;
        launch->barriers++;
    }
}

// Run all the blocks, or stop at the first fault.
EXPORTED void run_launch(Launch *given) {
    launch = given;
    launch_epoch = launch->epoch + 1;
    block_threads = launch->threads;
    launch->areas[SHARED_AREA] = (Area){shared, shared_bytes, shared_histories};
    launch->areas[LOCAL_AREA] = (Area){0, local_bytes, 0};
    launch->areas[MODULE_AREA] = (Area){module_data, module_bytes, 0};
    if (__builtin_setjmp(on_fault)) return;
    if (block_threads % WARP || block_threads > MOST_THREADS) fail(0, 0, "unsupported block size");
    if (shared_bytes > MOST_SHARED_BYTES || local_bytes > MOST_LOCAL_BYTES)
        fail(0, 0, "too much shared or local memory");
    for (thread_index = 0; thread_index < block_threads; thread_index++) start_fiber();
    for (u32 turn = 0; turn < launch->blocks; turn++) {
        block_index = launch->backwards ? launch->blocks - 1 - turn : turn;
        run_block();
    }
}

// Instructions for which C has no operator

void trap(int line) { fail(line, 0, "trap"); }

u64 nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

s128 divisor(s128 value, int line) {
    if (!value) fail(line, 0, "integer division by zero");
    return value;
}

s128 saturate(f64 value, s128 least, s128 most, s128 if_nan) {
    return value != value ? if_nan : value <= least ? least : value >= most ? most : (s128)value;
}

u64 reverse_bits(u64 value, int width) {
    u64 reversed = 0;
    for (int bit = 0; bit < width; bit++) reversed = reversed << 1 | (value >> bit & 1);
    return reversed;
}

// Return the field at the top of a word, so that the caller's shift extends its sign or not.
u64 extract_bits(s128 value, int first, int count) { return value >> first << (64 - count); }

u64 insert_bits(u64 field, u64 into, int first, int count) {
    u64 mask = (((u128)1 << count) - 1) << first;
    return (into & ~mask) | (field << first & mask);
}

u32 permute_bytes(u32 low, u32 high, u32 selectors) {
    u32 result = 0;
    for (int place = 0; place < 4; place++, selectors >>= 4) {
        s8 byte = ((u64)high << 32 | low) >> 8 * (selectors & 7);
        result |= (u32)(u8)(selectors & 8 ? byte >> 7 : byte) << 8 * place;
    }
    return result;
}
