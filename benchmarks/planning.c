/* The CPU time that planning takes: for large graphs of several kinds, and for a new shape of a
 * small fusion. It needs no GPU. Arguments choose the rows whose names start with them. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <warpfuse/warpfuse.h>

enum {
  MAX_RANK = 4,
  FEWEST_OPS = 1000,
  MOST_OPS = 100000,
  OPS_IN_ALL_TURNS = 300000,
  MOST_TURNS = 20,
  NEW_SHAPES = 200
};

static void check(wf_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", wf_error_message(error));
  exit(EXIT_FAILURE);
}

static void* allocate(size_t count, size_t size) {
  void* memory = calloc(count, size);
  if (memory == NULL) abort();
  return memory;
}

static double cpu_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* A graph under construction, and the tensors of a call of it ---------------------------------- */

typedef const wf_value* value;

typedef struct {
  int rank;
  int64_t sizes[MAX_RANK];
} shape;

typedef struct {
  size_t count;
  wf_tensor* tensors;
  const wf_tensor** pointers;
  int64_t** sizes;
} arguments;

typedef struct {
  wf_graph* graph;
  int ops; /* calls of the builder, of which a norm is one */
  size_t value_count;
  wf_value** values;
  arguments inputs, outputs;
} model;

static arguments new_arguments(size_t room) {
  return (arguments){0, allocate(room, sizeof(wf_tensor)),
                     (const wf_tensor**)allocate(room, sizeof(wf_tensor*)),
                     (int64_t**)allocate(room, sizeof(int64_t*))};
}

static void add_argument(arguments* list, wf_dtype dtype, shape of) {
  const size_t i = list->count++;
  list->sizes[i] = memcpy(allocate(1, sizeof of.sizes), of.sizes, sizeof of.sizes);
  list->tensors[i] = (wf_tensor){.device = {WF_DL_CPU, 0},
                                 .ndim = of.rank,
                                 .dtype = wf_dtype_to_dl(dtype),
                                 .shape = list->sizes[i]};
  list->pointers[i] = &list->tensors[i];
}

static void free_arguments(arguments* list) {
  for (size_t i = 0; i < list->count; ++i) {
    free(list->sizes[i]);
    free(list->tensors[i].data);
  }
  free(list->tensors);
  free((void*)list->pointers);
  free((void*)list->sizes);
}

static model new_model(int ops) {
  const size_t room = 2 * (size_t)ops + 64;
  model m = {.values = (wf_value**)allocate(room, sizeof(wf_value*)),
             .inputs = new_arguments(room),
             .outputs = new_arguments(room)};
  check(wf_graph_create(&m.graph));
  return m;
}

static void free_model(model* m) {
  for (size_t i = 0; i < m->value_count; ++i) wf_value_release(m->values[i]);
  free((void*)m->values);
  free_arguments(&m->inputs);
  free_arguments(&m->outputs);
  wf_graph_release(m->graph);
}

/* Calls a function of the builder, and gives its result. */
#define ADD(m, function, ...)                                                \
  (check(function((m)->graph, __VA_ARGS__, &(m)->values[(m)->value_count])), \
   (m)->values[(m)->value_count++])

static value input(model* m, wf_dtype dtype, shape of) {
  const int64_t any[MAX_RANK] = {WF_SYMBOLIC, WF_SYMBOLIC, WF_SYMBOLIC, WF_SYMBOLIC};
  add_argument(&m->inputs, dtype, of);
  return ADD(m, wf_input, NULL, dtype, any, (size_t)of.rank);
}

static void output(model* m, value x) {
  add_argument(&m->outputs, wf_value_dtype(x), (shape){(int)wf_value_rank(x), {0}});
  check(wf_output(m->graph, NULL, x));
}

static value number(model* m, double x) { return ADD(m, wf_constant_float, x); }

static value unary(model* m, const char* op, value x) {
  ++m->ops;
  return ADD(m, wf_unary, op, x);
}

static value binary(model* m, const char* op, value a, value b) {
  ++m->ops;
  return ADD(m, wf_binary, op, a, b);
}

static value sum(model* m, value x, int64_t axis) {
  ++m->ops;
  return ADD(m, wf_reduce, "sum", x, &axis, 1, 1);
}

static value rms_norm(model* m, value x, value weight) {
  const int64_t last = -1;
  const value epsilon = number(m, 1e-5);
  ++m->ops;
  return ADD(m, wf_rms_norm, x, &last, 1, weight, epsilon);
}

static value transpose(model* m, value x) {
  const int64_t axes[] = {1, 0};
  ++m->ops;
  return ADD(m, wf_permute_dims, x, axes, 2);
}

static value flip(model* m, value x, int64_t axis) {
  ++m->ops;
  return ADD(m, wf_flip, x, &axis, 1);
}

static value reshape(model* m, value x, int64_t rows) {
  value sizes[2];
  sizes[0] = ADD(m, wf_constant_int, rows);
  sizes[1] = ADD(m, wf_constant_int, -1);
  ++m->ops;
  return ADD(m, wf_reshape, x, sizes, 2);
}

/* Large graphs --------------------------------------------------------------------------------- */

static const shape square = {2, {1024, 1024}};
static const shape row = {1, {1024}};

static void chain_of_adds(model* m, int ops) {
  const value y = input(m, WF_FLOAT32, square);
  value x = input(m, WF_FLOAT32, square);
  while (m->ops < ops) x = binary(m, "add", x, y);
  output(m, x);
}

static void norms_and_residuals(model* m, int ops) {
  value x = input(m, WF_BFLOAT16, square);
  while (m->ops < ops) {
    const value normed = rms_norm(m, x, input(m, WF_BFLOAT16, row));
    const value h = binary(m, "add", normed, input(m, WF_BFLOAT16, row));
    x = binary(m, "add", x, binary(m, "multiply", unary(m, "relu", h), h));
  }
  output(m, x);
}

static void fan_out(model* m, int ops) {
  const value x = input(m, WF_FLOAT32, square);
  while (m->ops < ops) output(m, unary(m, "tanh", binary(m, "add", x, number(m, m->ops))));
}

static value blend(model* m, value old, value fresh, double decay) {
  const value kept = binary(m, "multiply", old, number(m, decay));
  return binary(m, "add", kept, binary(m, "multiply", fresh, number(m, 1 - decay)));
}

static void update(model* m, value target, value contents) {
  ++m->ops;
  (void)ADD(m, wf_update, target, contents);
}

/* Adam, in place, over parameters of a few shapes. */
static void optimizer_step(model* m, int ops) {
  const shape shapes[] = {square, row, {2, {4096, 1024}}, {1, {4096}}};
  for (int i = 0; m->ops < ops; ++i) {
    const value weight = input(m, WF_FLOAT32, shapes[i % 4]);
    const value gradient = input(m, WF_FLOAT32, shapes[i % 4]);
    const value old_mean = input(m, WF_FLOAT32, shapes[i % 4]);
    const value old_power = input(m, WF_FLOAT32, shapes[i % 4]);
    const value mean = blend(m, old_mean, gradient, 0.9);
    const value power = blend(m, old_power, binary(m, "multiply", gradient, gradient), 0.999);
    const value root = unary(m, "sqrt", power);
    const value step = binary(m, "divide", mean, binary(m, "add", root, number(m, 1e-8)));
    update(m, weight, binary(m, "subtract", weight, binary(m, "multiply", step, number(m, 1e-3))));
    update(m, old_mean, mean);
    update(m, old_power, power);
  }
}

static void chain_of_views(model* m, int ops) {
  value x = input(m, WF_FLOAT32, square);
  for (int i = 0; m->ops < ops; ++i) {
    x = reshape(m, flip(m, transpose(m, x), i % 2), 256 << i % 3);
  }
  output(m, x);
}

static uint32_t draw(uint64_t* state, uint32_t count) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(*state >> 33) % count;
}

/* Each op reads one of the last few values, and one in eight a much older one too. Those that
 * nothing reads are outputs. */
static void random_graph(model* m, int ops) {
  enum { RECENT = 4, OLD = 500 };
  static const char* const binaries[] = {"add", "multiply", "subtract", "maximum"};
  value* made = (value*)allocate((size_t)ops + RECENT, sizeof(value));
  char* is_read = allocate((size_t)ops + RECENT, 1);
  uint64_t state = 1;
  uint32_t count = 0;
  while (count < RECENT) made[count++] = input(m, WF_FLOAT32, square);
  for (; m->ops < ops; ++count) {
    const uint32_t reach = draw(&state, 8) > 0 ? RECENT : count < OLD ? count : OLD;
    const uint32_t a = count - 1 - draw(&state, RECENT), b = count - 1 - draw(&state, reach);
    const uint32_t kind = draw(&state, 20);
    is_read[a] = 1;
    is_read[b] |= kind > 3;
    made[count] = kind == 0  ? transpose(m, made[a])
                  : kind < 4 ? unary(m, "tanh", made[a])
                  : kind < 6 ? binary(m, "subtract", made[a], sum(m, made[b], kind - 4))
                             : binary(m, binaries[kind % 4], made[a], made[b]);
  }
  for (uint32_t i = 0; i < count; ++i) {
    if (!is_read[i]) output(m, made[i]);
  }
  free((void*)made);
  free(is_read);
}

/* Small fusions. Inputs of several axes have the batch first. ------------------------- */

static void add_rms_norm(model* m, int width) {
  const value x = input(m, WF_BFLOAT16, (shape){2, {2, width}});
  const value h = binary(m, "add", x, input(m, WF_BFLOAT16, (shape){2, {2, width}}));
  output(m, rms_norm(m, h, input(m, WF_BFLOAT16, (shape){1, {width}})));
  output(m, h);
}

static void softmax(model* m, int width) {
  const value x = input(m, WF_BFLOAT16, (shape){2, {2, width}});
  output(m, ADD(m, wf_softmax, x, -1));
}

static void swiglu(model* m, int width) {
  const value gate = unary(m, "silu", input(m, WF_BFLOAT16, (shape){2, {2, width}}));
  output(m, binary(m, "multiply", gate, input(m, WF_BFLOAT16, (shape){2, {2, width}})));
}

static void rope(model* m, int width) {
  const int64_t head = 64;
  const value x = input(m, WF_BFLOAT16, (shape){3, {2, width / head, head}});
  const value cosines = input(m, WF_FLOAT32, (shape){3, {2, 1, head}});
  const value sines = input(m, WF_FLOAT32, (shape){3, {2, 1, head}});
  const value size = ADD(m, wf_dim, x, -1);
  const value half = binary(m, "floor_divide", size, ADD(m, wf_constant_int, 2));
  value pieces[2], turned, result;
  pieces[0] = unary(m, "negative", ADD(m, wf_slice, x, -1, half, NULL, 1));
  pieces[1] = ADD(m, wf_slice, x, -1, NULL, half, 1);
  turned = binary(m, "multiply", ADD(m, wf_concat, pieces, 2, -1), sines);
  result = binary(m, "add", binary(m, "multiply", x, cosines), turned);
  output(m, ADD(m, wf_astype, result, WF_BFLOAT16));
}

/* Measuring ------------------------------------------------------------------------------------ */

typedef struct {
  const char* name;
  void (*build)(model* m, int size);
} recipe;

static wf_program* new_program(const model* m) {
  wf_program* program;
  check(wf_program_create(m->graph, NULL, &program));
  return program;
}

static void find_output_shapes(model* m, const wf_program* program) {
  check(wf_program_output_shapes(program, m->inputs.pointers, m->inputs.count, m->outputs.sizes,
                                 m->outputs.count));
}

static double time_to_plan(const model* m, const wf_program* program, const wf_device* device) {
  const double start = cpu_seconds();
  size_t bytes;
  check(wf_program_scratch_size(program, device, m->inputs.pointers, m->inputs.count,
                                m->outputs.pointers, m->outputs.count, &bytes));
  return cpu_seconds() - start;
}

static double time_to_run(const model* m, const wf_program* program, const wf_device* device) {
  const double start = cpu_seconds();
  check(wf_program_run(program, device, m->inputs.pointers, m->inputs.count, m->outputs.pointers,
                       m->outputs.count, NULL));
  return cpu_seconds() - start;
}

/* From a finished graph to its schedules. */
static double time_for_graph(const recipe* kind, int ops, const wf_device* device) {
  model m = new_model(ops);
  double best = INFINITY;
  kind->build(&m, ops);
  for (int turn = 0; turn < MOST_TURNS && turn * ops < OPS_IN_ALL_TURNS; ++turn) {
    const double start = cpu_seconds();
    wf_program* program = new_program(&m);
    const double simplifying = cpu_seconds() - start;
    find_output_shapes(&m, program);
    best = fmin(best, simplifying + time_to_plan(&m, program, device));
    wf_program_release(program);
  }
  free_model(&m);
  return best;
}

/* The mean over batch sizes that the program has not met, with the output shapes that a caller asks
 * for first. */
static double time_for_new_shape(const recipe* fusion, const wf_device* device) {
  model m = new_model(0);
  double best = INFINITY;
  fusion->build(&m, 4096);
  for (int turn = 0; turn < MOST_TURNS; ++turn) {
    wf_program* program = new_program(&m);
    double total = 0;
    for (int64_t batch = 2; batch < 2 + NEW_SHAPES; ++batch) {
      const double start = cpu_seconds();
      for (size_t i = 0; i < m.inputs.count; ++i) {
        if (m.inputs.tensors[i].ndim > 1) m.inputs.sizes[i][0] = batch;
      }
      find_output_shapes(&m, program);
      total += cpu_seconds() - start;
      total += time_to_plan(&m, program, device);
    }
    best = fmin(best, total / NEW_SHAPES);
    wf_program_release(program);
  }
  free_model(&m);
  return best;
}

/* What a plan's first run takes beyond its second, to find kernels that the process already has.
 * The tensors are tiny, so that the simulator's own time does not drown it. */
static double time_to_find_kernels(const recipe* fusion, const wf_device* device) {
  enum { WIDTH = 128 };
  model m = new_model(0);
  double first = INFINITY, second = INFINITY;
  fusion->build(&m, WIDTH);
  for (size_t i = 0; i < m.inputs.count; ++i) m.inputs.tensors[i].data = allocate(WIDTH, 8);
  for (size_t i = 0; i < m.outputs.count; ++i) m.outputs.tensors[i].data = allocate(WIDTH, 8);
  for (int turn = 0; turn < MOST_TURNS * NEW_SHAPES; ++turn) {
    wf_program* program = new_program(&m);
    find_output_shapes(&m, program);
    time_to_plan(&m, program, device);
    first = fmin(first, time_to_run(&m, program, device));
    second = fmin(second, time_to_run(&m, program, device));
    wf_program_release(program);
  }
  free_model(&m);
  return first - second;
}

static int is_chosen(const recipe* each, char** prefixes) {
  for (char** prefix = prefixes; *prefix != NULL; ++prefix) {
    if (strncmp(each->name, *prefix, strlen(*prefix)) == 0) return 1;
  }
  return prefixes[0] == NULL;
}

int main(int argc, char** argv) {
  static const recipe graphs[] = {{"chain of adds", chain_of_adds},
                                  {"norms and residuals", norms_and_residuals},
                                  {"fan-out from one input", fan_out},
                                  {"optimizer step", optimizer_step},
                                  {"chain of views", chain_of_views},
                                  {"random graph", random_graph},
                                  {NULL, NULL}};
  static const recipe fusions[] = {{"add + RMS norm", add_rms_norm},
                                   {"softmax", softmax},
                                   {"SwiGLU", swiglu},
                                   {"RoPE", rope},
                                   {NULL, NULL}};
  char** prefixes = argv + (argc > 0);
  wf_device* device;
  check(wf_device_open("sim", &device));
  setvbuf(stdout, NULL, _IONBF, 0);

  puts("| graph | 1,000 ops, ms | 10,000 | 100,000 | worst growth |\n|---|---|---|---|---|");
  for (const recipe* kind = graphs; kind->name != NULL; ++kind) {
    double last = INFINITY, growth = 0;
    if (!is_chosen(kind, prefixes)) continue;
    printf("| %s |", kind->name);
    for (int ops = FEWEST_OPS; ops <= MOST_OPS; ops *= 10) {
      const double seconds = time_for_graph(kind, ops, device);
      printf(" %.1f |", 1e3 * seconds);
      growth = fmax(growth, seconds / last);
      last = seconds;
    }
    printf(" %.1f |\n", growth);
  }

  puts("\n| fusion | new plan, µs | finding its kernel | both |\n|---|---|---|---|");
  for (const recipe* fusion = fusions; fusion->name != NULL; ++fusion) {
    if (!is_chosen(fusion, prefixes)) continue;
    const double planning = 1e6 * time_for_new_shape(fusion, device);
    const double finding = 1e6 * time_to_find_kernels(fusion, device);
    printf("| %s | %.0f | %.0f | %.0f |\n", fusion->name, planning, finding, planning + finding);
  }
  wf_device_release(device);
  return EXIT_SUCCESS;
}
