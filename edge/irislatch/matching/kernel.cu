// The CUDA matcher: the CPU's algorithm, with one thread for each 32 templates and one shift.
// A block is (code or mask, planes, WORDS), so a warp reads each plane as one 128-byte line.
// Threads never wait for each other, so the tests can run this very source on a CPU.
// WORDS, GROUP, SCALE (from the probe's lists to this layout) and LEVELS come from the compiler.

typedef unsigned int Word;

struct Counter {
  Word level[LEVELS];  // level[n] holds bit n of each lane's count

  __device__ int lane(int lane) const {
    int count = 0;
#pragma unroll
    for (int n = 0; n < LEVELS; n++) count |= (level[n] >> lane & 1) << n;
    return count;
  }

  __device__ Word above(int limit) const {
    Word above = 0;
#pragma unroll
    for (int n = 0; n < LEVELS; n++) above = limit >> n & 1 ? above & level[n] : above | level[n];
    return above;
  }

  // A tree of full adders (Harley and Seal). It uses up `bits`.
  __device__ void add(Word (&bits)[2 * GROUP]) {
#pragma unroll
    for (int n = 0; n < LEVELS; n++) {
      const int sums = GROUP >> n;  // past the tree, one carry ripples up
#pragma unroll
      for (int sum = 0; sum < GROUP; sum++) {  // a constant bound, or `bits` leaves the registers
        if (sum && sum >= sums) continue;
        Word first = bits[2 * sum], second = sums ? bits[2 * sum + 1] : 0, odd = first ^ second;
        bits[sum] = (first & second) | (level[n] & odd);
        level[n] ^= odd;
      }
    }
  }
};

// For each shift, the planes where the probe has a valid 0 and a valid 1.
struct Lists {
  const int *planes, *counts;
  int length;

  __device__ int offset(int shift, int group, int entry) const {
    return planes[(2 * shift + entry % 2) * length + group * GROUP + entry / 2] * SCALE;
  }
};

struct Overlaps {
  Counter differing, shared;

  __device__ Overlaps(const Word *code, int part, Lists lists, int shift) : differing(), shared() {
    int longest = max(lists.counts[2 * shift], lists.counts[2 * shift + 1]);
    for (int group = 0; group * GROUP < longest; group++) {
      Word differs[2 * GROUP], valid[2 * GROUP];
#pragma unroll
      for (int entry = 0; entry < 2 * GROUP; entry++) {
        const Word *plane = code + lists.offset(shift, group, entry);
        valid[entry] = plane[part];
        differs[entry] = (entry % 2 ? ~plane[0] : plane[0]) & valid[entry];
      }
      differing.add(differs);
      shared.add(valid);
    }
  }

  // `discounted` in pair.py, operation for operation, so that the results are equal to the bit.
  __device__ double distance(int lane, double min_overlap, int full_overlap) const {
    int both = shared.lane(lane);
    if (both < min_overlap) return INFINITY;
    return 0.5 - (0.5 * both - differing.lane(lane)) / sqrt(both * (double)max(both, full_overlap));
  }
};

// One thread block for each chosen block of templates. `best` starts with all bits set.
extern "C" __global__ void score(
    const Word *const *blocks, int part, const int *planes, const int *counts, int length,
    int shifts, double min_overlap, int full_overlap, const int *chosen, unsigned long long *best) {
  const Word *code = blocks[chosen[blockIdx.x]] + threadIdx.x;
  for (int shift = threadIdx.y; shift < shifts; shift += blockDim.y) {
    Overlaps overlaps(code, part, {planes, counts, length}, shift);
    for (int lane = 0; lane < 32; lane++) {
      // Doubles that are not negative are ordered as their bits are.
      unsigned long long bits = __double_as_longlong(overlaps.distance(lane, min_overlap, full_overlap));
      atomicMin(best + ((size_t)blockIdx.x * 32 + lane) * WORDS + threadIdx.x, bits);
    }
  }
}

// Returns `dropped`, with the lanes that fail one of the first pass's stages.
__device__ Word drop(const Word *code, Lists lists, int test, const int *stages, int count, Word dropped) {
  int available = min(lists.counts[2 * test], lists.counts[2 * test + 1]) / GROUP, group = 0;
  Counter differing = {};
  for (int stage = 0; stage < count && ~dropped; stage++) {
    int groups = stages[2 * stage] / (2 * GROUP);
    if (groups > available) break;
    for (; group < groups; group++) {
      Word differs[2 * GROUP];
#pragma unroll
      for (int entry = 0; entry < 2 * GROUP; entry++)
        differs[entry] = code[lists.offset(test, group, entry)] ^ (entry % 2 ? ~0u : 0u);
      differing.add(differs);
    }
    dropped |= differing.above(stages[2 * stage + 1]);
  }
  return dropped;
}

// One thread block for each block of templates. Sets found[word] if a template there is no farther
// than `within`. `stages` has the paired ones, and then the single ones.
extern "C" __global__ void find(
    const Word *const *blocks, int part, const int *planes, const int *counts, int length,
    int shifts, double min_overlap, int full_overlap, const int *pair_planes,
    const int *pair_counts, const int *stages, int paired, int single, double within,
    unsigned char *found) {
  const Word *code = blocks[blockIdx.x] + threadIdx.x;
  Lists lists = {planes, counts, length};
  for (int pair = threadIdx.y; 2 * pair < shifts; pair += blockDim.y) {
    Word pair_dropped = drop(code, {pair_planes, pair_counts, length}, pair, stages, paired, 0);
    for (int shift = 2 * pair; shift < min(2 * pair + 2, shifts); shift++) {
      Word dropped = drop(code, lists, shift, stages + 2 * paired, single, pair_dropped);
      if (!~dropped) continue;
      Overlaps overlaps(code, part, lists, shift);
      for (int lane = 0; lane < 32; lane++)
        if (!(dropped >> lane & 1) && overlaps.distance(lane, min_overlap, full_overlap) <= within)
          found[blockIdx.x * WORDS + threadIdx.x] = 1;
    }
  }
}
