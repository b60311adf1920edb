// A stack machine that runs a fixed program: many branches, most of which go one way. For sample-guided optimisation.
// Usage: machine [ROUNDS]. Prints a checksum.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum Code { PUSH, LOAD, STORE, ADD, SUB, MUL, AND, XOR, HALVE, LESS, JUMP, JUMP_UNLESS, GET, PUT, HALT };
enum Kind { INTEGER, REAL, NOTHING };

struct Value {
  enum Kind kind;
  union {
    int64_t integer;
    double real;
  };
};

struct Step {
  enum Code code;
  int operand;
};

enum { kDepth = 64, kCells = 1024 };

struct Machine {
  struct Value stack[kDepth];
  struct Value variables[8];
  int64_t cells[kCells];
  int top;
  int faults;
  int verbose;
};

static void fault(struct Machine* machine, const char* what) {
  machine->faults++;
  fprintf(stderr, "fault %d at depth %d: %s\n", machine->faults, machine->top, what);
}

static void push(struct Machine* machine, struct Value value) {
  if (machine->top == kDepth) {
    fault(machine, "the stack is full");
    return;
  }
  machine->stack[machine->top++] = value;
}

static struct Value pop(struct Machine* machine) {
  if (machine->top == 0) {
    fault(machine, "the stack is empty");
    return (struct Value){.kind = NOTHING};
  }
  return machine->stack[--machine->top];
}

static double real_of(struct Value value) { return value.kind == REAL ? value.real : (double)value.integer; }

static struct Value combine(struct Machine* machine, enum Code code, struct Value left, struct Value right) {
  if (left.kind == NOTHING || right.kind == NOTHING) {
    fault(machine, "an operand is missing");
    return left;
  }
  if (left.kind == REAL || right.kind == REAL) {
    const double a = real_of(left);
    const double b = real_of(right);
    if (code == LESS) return (struct Value){.kind = INTEGER, .integer = a < b};
    if (code == AND || code == XOR) fault(machine, "a real number has no bits");
    return (struct Value){.kind = REAL, .real = code == ADD ? a + b : code == SUB ? a - b : a * b};
  }
  int64_t result = 0;
  int overflow = 0;
  switch (code) {
    case ADD: overflow = __builtin_add_overflow(left.integer, right.integer, &result); break;
    case SUB: overflow = __builtin_sub_overflow(left.integer, right.integer, &result); break;
    case MUL: overflow = __builtin_mul_overflow(left.integer, right.integer, &result); break;
    case AND: result = left.integer & right.integer; break;
    case XOR: result = left.integer ^ right.integer; break;
    default: result = left.integer < right.integer;
  }
  if (overflow) {
    fault(machine, "the result is too large");
    return (struct Value){.kind = REAL, .real = real_of(left) * real_of(right)};
  }
  return (struct Value){.kind = INTEGER, .integer = result};
}

static void binary(struct Machine* machine, enum Code code) {
  const struct Value right = pop(machine);
  const struct Value left = pop(machine);
  push(machine, combine(machine, code, left, right));
}

static int64_t* cell(struct Machine* machine, struct Value index) {
  if (index.kind != INTEGER || index.integer < 0 || index.integer >= kCells) {
    fault(machine, "there is no such cell");
    return machine->cells;
  }
  return &machine->cells[index.integer];
}

void execute(struct Machine* machine, const struct Step* program) {
  for (const struct Step* step = program;; step++) {
    if (machine->verbose) printf("%3d: %d %d\n", (int)(step - program), step->code, step->operand);
    switch (step->code) {
      case PUSH: push(machine, (struct Value){.kind = INTEGER, .integer = step->operand}); break;
      case LOAD: push(machine, machine->variables[step->operand]); break;
      case STORE: machine->variables[step->operand] = pop(machine); break;
      case ADD: binary(machine, ADD); break;
      case SUB: binary(machine, SUB); break;
      case MUL: binary(machine, MUL); break;
      case AND: binary(machine, AND); break;
      case XOR: binary(machine, XOR); break;
      case LESS: binary(machine, LESS); break;
      case HALVE: push(machine, (struct Value){.kind = REAL, .real = real_of(pop(machine)) / 2}); break;
      case JUMP: step += step->operand - 1; break;
      case JUMP_UNLESS:
        if (pop(machine).integer == 0) step += step->operand - 1;
        break;
      case GET: push(machine, (struct Value){.kind = INTEGER, .integer = *cell(machine, pop(machine))}); break;
      case PUT: {
        int64_t* place = cell(machine, pop(machine));
        *place = pop(machine).integer;
        break;
      }
      case HALT: return;
    }
  }
}

// for (i = 0; i < 1000; i++) cells[i] = hash = (hash * 31 + (cells[i] ^ i)) & 0xffffff
struct Step hashing[] = {
    {PUSH, 0}, {STORE, 0}, {LOAD, 0}, {PUSH, 1000}, {LESS, 0}, {JUMP_UNLESS, 20}, {LOAD, 1},   {PUSH, 31}, {MUL, 0},
    {LOAD, 0}, {GET, 0},   {LOAD, 0}, {XOR, 0},     {ADD, 0},  {PUSH, 0xffffff},  {AND, 0},    {STORE, 1}, {LOAD, 1},
    {LOAD, 0}, {PUT, 0},   {LOAD, 0}, {PUSH, 1},    {ADD, 0},  {STORE, 0},        {JUMP, -22}, {HALT, 0},
};

int main(int argc, char** argv) {
  static struct Machine machine;
  machine.verbose = argc > 2;
  for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 10000; rounds > 0; rounds--) execute(&machine, hashing);
  printf("%lld\n", (long long)machine.variables[1].integer);
  return machine.faults != 0;
}
