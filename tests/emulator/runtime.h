// What a translated kernel and the runtime know of each other.

// The types have their names in PTX.
typedef unsigned char u8, pred;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef unsigned __int128 u128;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

// A register has no type. Each instruction says how it reads the bits.
typedef union {
    pred pred;
    u8 u8; u16 u16; u32 u32; u64 u64;
    s8 s8; s16 s16; s32 s32; s64 s64;
    f32 f32; f64 f64;
} Register;

typedef enum { GENERIC, GLOBAL, SHARED, LOCAL } Space;

// An address is the number of an area and an offset in it, so no index leads into another area.
// Addresses in the shared and local spaces are bare offsets. device.py has these numbers too.
enum { OFFSET_BITS = 36 };
enum { NULL_AREA, SHARED_AREA, LOCAL_AREA, MODULE_AREA };
#define START_OF(area) ((u64)(area) << OFFSET_BITS)

// The kernel defines these.
extern const u64 shared_bytes, local_bytes, module_bytes;
extern u8 module_data[];
void enter_kernel(u64 *arguments);

// The runtime defines the rest. `line` is the instruction's line in the PTX.
extern u32 thread_index, block_index, block_threads;
extern u64 executed;  // instructions of the running thread, since it last waited

u64 load(Space space, u64 address, int size, int line);
void store(Space space, u64 address, int size, u64 value, int line);
u64 atomic_add(Space space, u64 address, int size, u64 amount, int line);
void check_alignment(u64 address, int size, int line);

void barrier(int line);
u32 shuffle_xor(u32 value, u32 lane_bits, u32 clamp, u32 mask, int line);
s32 warp_max(s32 value, u32 mask, int line);
void trap(int line);
u64 nanoseconds(void);

s128 divisor(s128 value, int line);
s128 saturate(f64 value, s128 least, s128 most, s128 if_nan);
u64 reverse_bits(u64 value, int width);
u64 extract_bits(s128 value, int first, int count);
u64 insert_bits(u64 field, u64 into, int first, int count);
u32 permute_bytes(u32 low, u32 high, u32 selectors);
