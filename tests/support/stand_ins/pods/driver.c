// A stand-in for the two libraries of NVIDIA's driver, NVML and CUDA.
//
// As with the real ones, a process has just the cards whose /dev/nvidiaN it can open. The only kernel that it
// "runs" is the GPU check's, on the CPU. NVML's other functions are generated, and answer "not supported".
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME "Stand-in"
#define MOST_CARDS 8
#define CUDA_VERSION 13000
#define ALSO(name, alias_name) extern __typeof(name) alias_name __attribute__((alias(#name)));

enum { OK, INVALID = 2, NOT_FOUND = 6, NO_DRIVER = 9, TIMEOUT = 10, CUDA_NO_DEVICE = 100, CUDA_UNKNOWN = 999 };

typedef struct { unsigned minor; } Card;
typedef struct { char legacy_id[16]; unsigned domain, bus, device, id, subsystem; char bus_id[32]; } PciInfo;

static Card cards[MOST_CARDS];
static unsigned count;

static int opens(const char *path) {
  int file = open(path, O_RDWR);
  return file >= 0 && close(file) == 0;
}

static void find_cards(void) {
  char path[32];
  unsigned found = 0;
  for (unsigned minor = 0; minor < MOST_CARDS; minor++) {
    snprintf(path, sizeof path, "/dev/nvidia%u", minor);
    if (opens(path)) cards[found++].minor = minor;
  }
  count = found;
}

static int say(char *into, unsigned size, const char *text) { snprintf(into, size, "%s", text); return OK; }

int nvmlInit(void) { find_cards(); return opens("/dev/nvidiactl") ? OK : NO_DRIVER; }
int nvmlInitWithFlags(unsigned flags) { return nvmlInit(); }
int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int code) { return code == NO_DRIVER ? "Driver Not Loaded" : "Not in the stand-in"; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { return say(text, size, DRIVER); }
int nvmlSystemGetCudaDriverVersion(int *version) { *version = CUDA_VERSION; return OK; }
int nvmlDeviceGetCount(unsigned *cards_found) { *cards_found = count; return OK; }
int nvmlDeviceGetIndex(Card *card, unsigned *index) { *index = card - cards; return OK; }
int nvmlDeviceGetMinorNumber(Card *card, unsigned *minor) { *minor = card->minor; return OK; }
int nvmlDeviceIsMigDeviceHandle(Card *card, unsigned *is_mig) { *is_mig = 0; return OK; }
int nvmlDeviceGetName(Card *card, char *text, unsigned size) { return say(text, size, NAME); }
int nvmlDeviceGetArchitecture(Card *card, unsigned *architecture) { *architecture = 7; return OK; }
int nvmlDeviceGetCudaComputeCapability(Card *card, int *major, int *minor) { *major = 8, *minor = 0; return OK; }
int nvmlDeviceGetTopologyCommonAncestor(Card *one, Card *other, unsigned *level) { *level = 30; return OK; }

int nvmlDeviceGetHandleByIndex(unsigned index, Card **card) {
  *card = cards + index;
  return index < count ? OK : INVALID;
}

int nvmlDeviceGetUUID(Card *card, char *text, unsigned size) {
  snprintf(text, size, "GPU-00000000-0000-0000-0000-%012u", card->minor);
  return OK;
}

int nvmlDeviceGetHandleByUUID(const char *wanted, Card **card) {
  char uuid[96];
  for (*card = cards; *card < cards + count; ++*card)
    if (nvmlDeviceGetUUID(*card, uuid, sizeof uuid) == OK && !strcmp(uuid, wanted)) return OK;
  return NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(Card *card, uint64_t total_free_used[3]) {
  total_free_used[0] = total_free_used[1] = 40ULL << 30;
  total_free_used[2] = 0;
  return OK;
}

int nvmlDeviceGetPciInfo(Card *card, PciInfo *info) {
  *info = (PciInfo){.bus = card->minor + 1, .id = 0x20b010de};
  snprintf(info->legacy_id, sizeof info->legacy_id, "0000:%02x:00.0", info->bus);
  snprintf(info->bus_id, sizeof info->bus_id, "00000000:%02x:00.0", info->bus);
  return OK;
}

// No card ever fails.
int nvmlEventSetCreate(void **set) { *set = cards; return OK; }
int nvmlEventSetFree(void *set) { return OK; }
int nvmlDeviceGetSupportedEventTypes(Card *card, uint64_t *types) { *types = 0xff; return OK; }
int nvmlDeviceRegisterEvents(Card *card, uint64_t types, void *set) { return OK; }
int nvmlEventSetWait(void *set, void *event, unsigned ms) { sleep(ms / 1000); return TIMEOUT; }

// The names that Ray's binding asks for.
ALSO(nvmlInit, nvmlInit_v2)
ALSO(nvmlDeviceGetCount, nvmlDeviceGetCount_v2)
ALSO(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2)

int cuInit(unsigned flags) {
  find_cards();
  return !count ? CUDA_NO_DEVICE : opens("/dev/nvidiactl") && opens("/dev/nvidia-uvm") ? OK : CUDA_UNKNOWN;
}

int cuGetErrorName(int code, const char **name) {
  *name = code == CUDA_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_UNKNOWN";
  return OK;
}

int cuDriverGetVersion(int *version) { *version = CUDA_VERSION; return OK; }
int cuDeviceGet(int *device, int index) { *device = index; return OK; }
int cuDeviceGetName(char *text, int size, int device) { return say(text, size, NAME); }
int cuDevicePrimaryCtxRetain(void **context, int device) { return OK; }
int cuCtxSetCurrent(void *context) { return OK; }
int cuCtxSynchronize(void) { return OK; }
int cuModuleLoadData(void **module, const char *ptx) { return OK; }
int cuModuleGetFunction(void **kernel, void *module, const char *name) { return OK; }
int cuMemAlloc_v2(void **memory, size_t size) { *memory = malloc(size); return OK; }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t size) { memcpy(to, from, size); return OK; }
ALSO(cuMemcpyHtoD_v2, cuMemcpyDtoH_v2)

int cuLaunchKernel(void *kernel, unsigned blocks, unsigned y, unsigned z, unsigned threads, unsigned ty, unsigned tz,
                   unsigned shared, void *stream, uint32_t ***arguments, void *extra) {
  uint32_t *cells = *arguments[0];
  for (uint32_t i = 0; i < blocks * threads; i++) cells[i] = cells[i] * 3 + i;
  return OK;
}
