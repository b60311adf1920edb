// Splits made-up log records into tokens and counts their words: short loops and chains of tests, in which the common
// case is not the first. For sample-guided optimisation. Usage: scanner [ROUNDS]. Prints a checksum.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum Kind { END, WORD, NUMBER, STRING, MARK, COMMENT };
enum { kTextSize = 1 << 16, kSlots = 256 };

struct Scanner {
  const char* at;
  const char* end;
  int line;
  int column;
  int errors;
};

struct Token {
  enum Kind kind;
  uint32_t value;
};

struct Table {
  uint32_t keys[kSlots];
  uint32_t counts[kSlots];
  int used;
};

static void complain(struct Scanner* scanner, const char* what) {
  scanner->errors++;
  fprintf(stderr, "%d:%d: %s\n", scanner->line, scanner->column, what);
}

static int peek(const struct Scanner* scanner) { return scanner->at == scanner->end ? -1 : (uint8_t)*scanner->at; }

static int advance(struct Scanner* scanner) {
  int c = peek(scanner);
  if (c < 0) {
    complain(scanner, "the text ends early");
    return c;
  }
  scanner->at++;
  if (c >= 0x80) {
    for (c &= 0x1f; (peek(scanner) & 0xc0) == 0x80; scanner->at++) c = (c & 0xffff) << 6 | (peek(scanner) & 0x3f);
    if (c > 0x10ffff) complain(scanner, "this is no character");
  }
  if (c == '\t') {
    scanner->column += 8 - scanner->column % 8;
  } else if (c == '\n') {
    scanner->line++;
    scanner->column = 0;
  } else {
    scanner->column++;
  }
  return c;
}

static int is_digit(int c) { return c >= '0' && c <= '9'; }
static int is_letter(int c) { return c == '_' || c >= 0x80 || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z'); }

static struct Token scan_string(struct Scanner* scanner) {
  uint32_t hash = 0;
  advance(scanner);
  for (int c = advance(scanner); c != '"' && c >= 0; c = advance(scanner)) {
    if (c == '\\') c = advance(scanner);
    if (c == '\n') complain(scanner, "a string goes on over the line's end");
    hash = hash * 33 + (uint32_t)c;
  }
  return (struct Token){STRING, hash};
}

struct Token scan(struct Scanner* scanner) {
  while (peek(scanner) == '\t' || peek(scanner) == '\n' || peek(scanner) == ' ') advance(scanner);
  const int first = peek(scanner);
  uint32_t value = 0;
  if (first < 0) return (struct Token){END, 0};
  if (first == '#') {
    while (peek(scanner) >= 0 && peek(scanner) != '\n') advance(scanner);
    return (struct Token){COMMENT, 0};
  }
  if (first == '"') return scan_string(scanner);
  if (is_digit(first)) {
    while (is_digit(peek(scanner))) value = value * 10 + (uint32_t)(advance(scanner) - '0');
    return (struct Token){NUMBER, value};
  }
  if (is_letter(first)) {
    while (is_digit(peek(scanner)) || is_letter(peek(scanner))) value = value * 33 + (uint32_t)advance(scanner);
    return (struct Token){WORD, value | 1};
  }
  return (struct Token){MARK, (uint32_t)advance(scanner)};
}

static uint32_t count_word(struct Table* table, uint32_t key) {
  uint32_t slot = key * 2654435761U >> 24;
  while (table->keys[slot] != key) {
    if (table->keys[slot] == 0 || table->used == kSlots) {
      table->used += table->keys[slot] == 0;
      table->keys[slot] = key;
    } else {
      slot = (slot + 1) % kSlots;
    }
  }
  return ++table->counts[slot];
}

static size_t make_text(char* text) {
  static const char* const words[] = {"temperature", "pressure", "voltage", "humidity", "current", "position", "speed"};
  size_t size = 0;
  for (unsigned i = 0; size + 200 < kTextSize; i++) {
    if (i % 64 == 0) size += (size_t)snprintf(text + size, 100, "# page %u\n", i / 64);
    size += (size_t)snprintf(text + size, 100, "sensor %s = %u status \"within the limits\";\n", words[i % 7], i * 37);
  }
  return size;
}

int main(int argc, char** argv) {
  static char text[kTextSize];
  static struct Table table;
  const size_t size = make_text(text);
  uint32_t sum = 0;
  for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 3000; rounds > 0; rounds--) {
    struct Scanner scanner = {text, text + size, 1, 0, 0};
    for (struct Token token = scan(&scanner); token.kind != END; token = scan(&scanner)) {
      sum = sum * 3 + (token.kind == WORD ? count_word(&table, token.value) : token.value);
    }
    sum += (uint32_t)(scanner.line + scanner.errors);
  }
  printf("%u\n", sum);
  return 0;
}
