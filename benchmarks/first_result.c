/* The time from having a CUDA context to the first result of an add + RMS norm, in new processes
 * that share a temporary disk cache: one that finds it empty, and then some that find it warm. */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier) */

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <warpfuse/warpfuse.h>

enum { ROWS = 8, WIDTH = 4096, WARM_PROCESSES = 5 };
static const double EPSILON = 1e-5;

static struct {
  float x[ROWS][WIDTH], residual[ROWS][WIDTH], weight[WIDTH], out[ROWS][WIDTH];
} host;

static void die(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static void check(wf_error* error) {
  if (error != NULL) die(wf_error_message(error));
}

static double milliseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e3 * (double)time.tv_sec + 1e-6 * (double)time.tv_nsec;
}

/* One process. Its handles last until it ends. ------------------------------------------------- */

static wf_program* build_program(void) {
  const int64_t rows[] = {WF_SYMBOLIC, WIDTH};
  const int64_t last_axis = -1;
  wf_graph* graph;
  wf_value *x, *residual, *weight, *epsilon, *h, *out;
  wf_program* program;
  check(wf_graph_create(&graph));
  check(wf_input(graph, "x", WF_FLOAT32, rows, 2, &x));
  check(wf_input(graph, "residual", WF_FLOAT32, rows, 2, &residual));
  check(wf_input(graph, "weight", WF_FLOAT32, &rows[1], 1, &weight));
  check(wf_constant_float(graph, EPSILON, &epsilon));
  check(wf_binary(graph, "add", x, residual, &h));
  check(wf_rms_norm(graph, h, &last_axis, 1, weight, epsilon, &out));
  check(wf_output(graph, "out", out));
  check(wf_output(graph, "h", h));
  check(wf_program_create(graph, NULL, &program));
  return program;
}

typedef struct {
  wf_buffer* buffer;
  wf_tensor tensor;
} array;

/* A matrix or one row. */
static array make_array(const wf_device* device, int rank, const void* contents) {
  static const int64_t shape[] = {ROWS, WIDTH};
  const size_t bytes = rank == 2 ? sizeof host.x : sizeof host.weight;
  array made;
  check(wf_buffer_create(device, bytes, &made.buffer));
  if (contents != NULL) check(wf_buffer_write(made.buffer, 0, contents, bytes, NULL));
  made.tensor = (wf_tensor){.data = wf_buffer_data(made.buffer),
                            .device = wf_device_to_dl(device),
                            .ndim = rank,
                            .dtype = wf_dtype_to_dl(WF_FLOAT32),
                            .shape = &shape[2 - rank]};
  return made;
}

static void fill_inputs(void) {
  for (int i = 0; i < WIDTH; ++i) {
    host.weight[i] = 1 + (float)(i % 7) / 8;
    for (int row = 0; row < ROWS; ++row) {
      host.x[row][i] = (float)((i * 37 + row) % 255 - 127) / 64;
      host.residual[row][i] = (float)((i + row * 11) % 31 - 15) / 16;
    }
  }
}

static int result_is_right(void) {
  for (int row = 0; row < ROWS; ++row) {
    double h[WIDTH], squares = 0;
    for (int i = 0; i < WIDTH; ++i) {
      h[i] = (double)host.x[row][i] + host.residual[row][i];
      squares += h[i] * h[i];
    }
    for (int i = 0; i < WIDTH; ++i) {
      const double expected = h[i] / sqrt(squares / WIDTH + EPSILON) * host.weight[i];
      if (!(fabs(host.out[row][i] - expected) < 1e-4)) return 0;
    }
  }
  return 1;
}

static int nvrtc_is_loaded(void) {
  char line[4096];
  int found = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  if (maps == NULL) die("cannot read /proc/self/maps");
  while (!found && fgets(line, sizeof line, maps) != NULL) found = strstr(line, "libnvrtc") != NULL;
  fclose(maps);
  return found;
}

static int measure(const char* device_name, const char* label) {
  wf_device* device;
  fill_inputs();
  check(wf_device_open(device_name, &device)); /* which creates the context */

  const double start = milliseconds();
  const array x = make_array(device, 2, host.x), residual = make_array(device, 2, host.residual);
  const array weight = make_array(device, 1, host.weight);
  const array out = make_array(device, 2, NULL), h = make_array(device, 2, NULL);
  const double uploaded = milliseconds();
  wf_program* program = build_program();
  const double built = milliseconds();
  const wf_tensor* inputs[] = {&x.tensor, &residual.tensor, &weight.tensor};
  const wf_tensor* outputs[] = {&out.tensor, &h.tensor};
  check(wf_program_run(program, device, inputs, 3, outputs, 2, NULL));
  const double launched = milliseconds();
  check(wf_buffer_read(out.buffer, 0, host.out, sizeof host.out, NULL));
  const double end = milliseconds();

  const int right = result_is_right();
  printf("%-6s %9.2f %9.2f %9.2f %9.2f %9.2f  %-11s %s\n", label, uploaded - start,
         built - uploaded, launched - built, end - launched, end - start,
         nvrtc_is_loaded() ? "loaded" : "not loaded", right ? "right" : "WRONG");
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* The parent, which never touches CUDA --------------------------------------------------------- */

static int run_child(const char* device_name, const char* label) {
  int status;
  fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    execl("/proc/self/exe", "first_result", device_name, label, (char*)NULL);
    die("cannot start this program again");
  }
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static int remove_file(const char* path, const struct stat* status, int kind, struct FTW* place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

/* Its argument is a device, "cuda" if there is none. A child has its row's label too. */
int main(int count, char** arguments) {
  const char* device_name = count > 1 ? arguments[1] : "cuda";
  if (count > 2) return measure(device_name, arguments[2]);

  char cache[] = "/tmp/warpfuse-first-result-XXXXXX";
  if (mkdtemp(cache) == NULL) die("cannot make a folder in /tmp");
  setenv("WARPFUSE_CACHE_DIR", cache, 1);
  unsetenv("WARPFUSE_CACHE_SIZE");
  /* The driver's own cache would hide the first process's compile. */
  setenv("CUDA_CACHE_DISABLE", "1", 1);

  printf("add + RMS norm of float32 [%d, %d] on %s, in ms\n\n", ROWS, WIDTH, device_name);
  printf("%-6s %9s %9s %9s %9s %9s  %-11s %s\n", "cache", "buffers", "graph", "call", "read",
         "total", "NVRTC", "result");
  int succeeded = run_child(device_name, "empty");
  for (int i = 0; i < WARM_PROCESSES; ++i) succeeded &= run_child(device_name, "warm");
  nftw(cache, remove_file, 2, FTW_DEPTH | FTW_PHYS);
  return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
