#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "run/kinds.h"

namespace pmp {

using Id = uint32_t;

/// In frames, inlined ones included. No profile with a deeper stack is read.
constexpr uint32_t kDeepestStack = 100'000;
/// In frames at one address.
constexpr uint32_t kMostInlined = 1024;

/// In instructions.
constexpr uint32_t kLongestListing = 4096;
constexpr uint32_t kMostListings = 4096;

/// Everything that samples refer to by number. All names in it are printable().
struct Catalog {
  struct Module {
    std::string path;
    std::string build_id;
    bool executable = false;
  };
  struct Function {
    std::string name;
    std::string symbol;
    Id module = 0;
    Id file = 0;
    uint32_t line = 0;
    bool named = true;
  };
  struct Frame {
    Id function = 0;
    Id file = 0;
    uint32_t line = 0;

    bool operator<(const Frame& other) const {
      return std::tie(function, file, line) < std::tie(other.function, other.file, other.line);
    }
  };
  struct Location {
    Id module = 0;
    uint64_t address = 0;  ///< In the module's file, within the instruction.
    bool scanned = false;
    bool at_syscall = false;
    std::vector<Frame> frames;    ///< Innermost first, and never empty.
    std::string call;             ///< At the end of a stack: the system call that the thread was in.
    bool starts_handler = false;  ///< The outermost frame of an interrupt handler.
  };
  /// A stack is a node of a tree: its innermost location, and the stack of its caller. Node 0 is the empty stack.
  struct Node {
    Id parent = 0;
    Id location = 0;
  };
  struct Thread {
    int pid = 0;
    int tid = 0;
    std::string name;
  };

  struct Lock {
    int pid = 0;
    uint64_t address = 0;
    std::string name;  ///< Empty unless it is in a global variable.
    WaitKind kind = WaitKind::lock;
  };
  struct Instruction {
    uint64_t address = 0;  ///< In the module's file.
    uint32_t size = 0;
    Id file = 0;
    uint32_t line = 0;
    std::string text;
  };
  /// The disassembly of a function that has samples.
  struct Listing {
    Id module = 0;
    std::vector<Instruction> instructions;  ///< By rising address, and never empty.

    /// Null if it has none that covers the address.
    const Instruction* at(uint64_t address) const;
  };

  std::vector<std::string> files{""};
  std::vector<Module> modules;
  std::vector<Function> functions;
  std::vector<Location> locations;
  std::vector<Node> nodes{{}};
  std::vector<Thread> threads;
  std::vector<Lock> locks;
  std::vector<Listing> listings;

  /// Outermost first.
  std::vector<Id> locations_of(Id stack) const;
  std::string module_name(Id module) const;
  const Location& leaf_of(Id stack) const { return locations[nodes[stack].location]; }
  /// The one that has a location's instruction, or null.
  const Listing* listing_of(const Location& location) const;
};

/// Adds to a catalog, each thing once.
class CatalogBuilder {
 public:
  const Catalog& catalog() const { return catalog_; }
  Catalog take() && { return std::move(catalog_); }

  Id file(std::string_view path);
  Id module(const Catalog::Module& module);
  Id function(Catalog::Function function);
  Id location(Catalog::Location location);
  Id node(Id parent, Id location);
  Id thread(int pid, int tid, std::string_view name);

  Id lock(Catalog::Lock lock);
  void listing(Catalog::Listing listing);

  void copy_listings(const Catalog& from);
  /// Copies a location of another catalog, with all that it refers to.
  Id copy_location(const Catalog& from, Id location);

 private:
  Catalog catalog_;
  std::unordered_map<std::string, Id> files_{{"", 0}};
  std::map<std::pair<std::string, std::string>, Id> modules_;
  std::map<std::tuple<Id, Id, std::string>, Id> functions_;
  std::map<std::tuple<Id, uint64_t, bool, std::vector<Catalog::Frame>, std::string, bool>, Id> locations_;
  std::map<std::tuple<int, uint64_t, std::string>, Id> locks_;
  std::map<std::tuple<Id, uint64_t, uint64_t>, Id> listings_;
  std::unordered_map<uint64_t, Id> nodes_;
  std::map<std::tuple<int, int, std::string>, Id> threads_;
};

}  // namespace pmp
