#include "trace/traced_program.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "trace/code_checks.h"

namespace pmp {
namespace {

bool is_linker_stub(std::string_view symbol) {
  return symbol.starts_with("__") && (symbol.ends_with("_veneer") || symbol.ends_with("_from_thumb") ||
                                      symbol.ends_with("_from_arm") || contains(symbol, "Thunk_"));
}

/// A return address can also be the head of a hot loop.
bool is_too_busy(const Breakpoint& end) {
  constexpr uint64_t kPatience = 200;
  constexpr uint64_t kPassesForEachReturn = 8;
  return end.passes > kPatience + kPassesForEachReturn * end.returns;
}

}  // namespace

TracedProgram::TracedProgram(Debuggee& debuggee, const TraceOptions& options, CallTrace& trace)
    : debuggee_(debuggee),
      arch_(debuggee.arch()),
      options_(options),
      trace_(trace),
      code_(debuggee, *trace.modules),
      breakpoints_(debuggee, code_) {
  for (const FunctionPattern& pattern : options.patterns) library_patterns_.push_back(&pattern);
}

void TracedProgram::begin(bool fresh) {
  if (breakpoint_instruction(arch_, false).empty())
    fail("pmp trace has no breakpoints for {}; sample with pmp remote instead", arch_.name);
  code_.refresh();
  const auto found = std::find_if(code_.modules().begin(), code_.modules().end(),
                                  [](const LoadedModule& module) { return module.is_program(); });
  if (found == code_.modules().end())
    fail("cannot read the memory map of process {}; check that it runs, and that /proc is mounted", debuggee_.pid());
  LoadedModule& program = *found;
  if (trace_.program.empty())
    options_.paths.check_executable(program.mapping.path, ElfHead::parse(program.mapping.file->head));
  trace_.program = program.name();
  trace_.arch = &arch_;
  if (code_.open(program) == nullptr) fail("cannot read {}; give a copy of it with --exe", program.mapping.path);
  watch_loader();
  // Once the loader is watched, no library can come or go unseen.
  code_.refresh();
  search(program);
  for (LoadedModule& module : code_.modules()) search(module);

  const bool loads = std::any_of(code_.modules().begin(), code_.modules().end(),
                                 [](const LoadedModule& module) { return module.is_loader(); });
  Breakpoint* entry = fresh && loads && !library_patterns_.empty()
                          ? breakpoints_.prepare(program, program.rules->module().head().entry).first
                          : nullptr;
  if (entry != nullptr) {
    entry->ends_start_up = true;
    breakpoints_.set({entry}, true);
  }
  started_ = entry == nullptr || !entry->is_set();
}

void TracedProgram::note_start(Breakpoint& point) {
  point.ends_start_up = false;
  follow_libraries();
  started_ = true;
  if (point.function == nullptr) breakpoints_.set({&point}, false);
}

/// The loaders of glibc and musl call an empty function, for debuggers, whenever their list of libraries changes.
void TracedProgram::watch_loader() {
  for (LoadedModule& module : code_.modules()) {
    if ((!module.is_loader() && !module.is_program()) || code_.open(module) == nullptr) continue;
    for (const ElfSymbol& symbol : module.rules->module().binary()->functions()) {
      Breakpoint* point =
          symbol.name == "_dl_debug_state" ? breakpoints_.prepare(module, symbol.address).first : nullptr;
      if (point == nullptr || point->is_set()) continue;
      point->watches_loader = true;
      breakpoints_.set({point}, true);
    }
  }
}

void TracedProgram::follow_libraries() {
  code_.refresh();
  breakpoints_.forget_unloaded();
  std::erase_if(return_places_,
                [](const auto& entry) { return entry.second.module == nullptr || entry.second.module->unloaded; });
  for (LoadedModule& module : code_.modules()) search(module);
}

void TracedProgram::search(LoadedModule& module) {
  if (module.unloaded || std::exchange(module.searched, true)) return;
  std::vector<const FunctionPattern*> patterns = library_patterns_;
  std::erase_if(patterns, [&](const FunctionPattern* each) {
    // glibc's loader has its own malloc, strlen and so on. musl's is the C library.
    const bool internal = module.is_loader() && !contains(module.name(), "musl");
    return !each->admits_module(module.name()) || (internal && !each->names_module());
  });
  if (patterns.empty() || code_.open(module) == nullptr) return;
  trace_.searched[module.rules].insert(patterns.begin(), patterns.end());
  const std::vector<std::vector<FunctionEntry>> entries = find_entries(module.rules->module(), patterns);
  std::set<Breakpoint*> points;
  for (size_t i = 0; i < patterns.size(); ++i) {
    if (entries[i].empty()) continue;
    trace_.matched.insert(patterns[i]);
    if (module.is_program() && !patterns[i]->names_module()) std::erase(library_patterns_, patterns[i]);
    for (const FunctionEntry& entry : entries[i]) {
      if (module.mapping.range.contains(entry.symbol->range.start + module.bias))
        points.insert(add_function(module, entry));
    }
  }
  points.erase(nullptr);
  breakpoints_.set({points.begin(), points.end()}, true);
  for (Breakpoint* point : points) {
    point->function->traced |= point->is_set();
    if (point->is_set()) continue;
    point->function->problem = point->is_foreign()
                                   ? "its code in memory is not that of its file, as when another tracer has a "
                                     "breakpoint there; end that, or restart the program"
                                   : "its code can't be written to; check that no security policy forbids that";
  }
}

Breakpoint* TracedProgram::add_function(LoadedModule& module, const FunctionEntry& entry) {
  // Specialised copies are one function. Static functions of the same name in several files are not.
  const std::string_view symbol = without_clone_suffix(entry.symbol->name);
  const auto known = std::find_if(trace_.functions.begin(), trace_.functions.end(), [&](const TracedFunction& each) {
    return each.module == module.rules && each.symbol == symbol &&
           (each.address == entry.symbol->range.start || symbol != entry.symbol->name ||
            module.rules->module().symbols().starting_at({each.address})->name != symbol);
  });
  TracedFunction& function =
      known != trace_.functions.end()
          ? *known
          : trace_.functions.emplace_back(TracedFunction{module.rules, entry.symbol->range.start, std::string(symbol)});
  if (entry.is_resolver) {
    function.problem = "it only chooses among versions for different CPUs; trace those, whose names its debug file has";
    return nullptr;
  }
  const auto [point, problem] = breakpoints_.prepare(module, entry.symbol->pointer());
  if (point == nullptr) {
    function.problem = problem;
    return nullptr;
  }
  point->function = &function;
  point->may_loop = jumps_to_own_start(module.rules->code(), *entry.symbol);
  return point;
}

TracedProgram::ReturnPlace& TracedProgram::return_place(Address pointer) {
  if (const auto known = return_places_.find(pointer); known != return_places_.end()) return known->second;
  if (code_.find(pointer) == nullptr) follow_libraries();
  LoadedModule* module = code_.find(pointer);
  ReturnPlace place;
  if (module != nullptr && code_.open(*module) != nullptr) {
    place = {module, pointer - module->bias};
    Code& code = module->rules->code();
    if (const auto call = code.call_before(place.pointer)) place.callee = code.call_target(*call);
    const SymbolTable::Symbol* callee =
        module->rules->module().symbols().starting_at({arch_.untagged(place.callee.value_or(0))});
    // What the linker puts between a call and its function is no caller.
    if (callee == nullptr || code.in_plt(callee->range.start) || is_linker_stub(callee->name)) place.callee.reset();
  }
  return return_places_[pointer] = place;
}

Breakpoint* TracedProgram::watch_return(ReturnPlace& place) {
  if (!place.end) {
    const bool safe = place.module != nullptr && is_instruction_after_call(*place.module->rules, place.pointer);
    place.end = safe ? breakpoints_.prepare(*place.module, place.pointer).first : nullptr;
  }
  Breakpoint* end = *place.end;
  if (end == nullptr || is_too_busy(*end)) return nullptr;
  end->is_return = true;
  if (!end->is_set()) breakpoints_.set({end}, true);
  return end->is_set() ? end : *(place.end = nullptr);
}

CallCounter::Entry TracedProgram::entry_at(Breakpoint& start, const TraceEvent& event) {
  const Address sp = event.registers.value[arch_.sp];
  ReturnPlace& place =
      return_place(arch_.call_pushes_return_address() ? event.top_of_stack : event.registers.value[arch_.link]);
  CallCounter::Entry entry{&start, nullptr, {}, false, offset_by(sp, arch_.pushed_by_call())};
  if (place.module == nullptr) return entry;
  entry.caller = {place.module->rules, arch_.untagged(place.pointer) - 1};
  if (place.callee) {
    // If the call went to another function, that one has jumped here.
    const uint64_t callee = arch_.untagged(*place.callee);
    entry.is_direct = callee + place.module->bias == start.address;
    if (!entry.is_direct) entry.caller.address = callee;
  }
  if (options_.times || start.may_loop) entry.end = watch_return(place);
  return entry;
}

void TracedProgram::note_arrival(Breakpoint& end, bool returned) {
  // While no call is open, a pass costs only this one stop.
  ++(returned || end.open_calls == 0 ? end.returns : end.passes);
  const bool only_for_returns = end.function == nullptr && !end.watches_loader;
  if (!returned && end.is_set() && only_for_returns && (end.open_calls == 0 || is_too_busy(end)))
    breakpoints_.set({&end}, false);
}

}  // namespace pmp
