#include "sampler/analyser.h"

#include <algorithm>

#include "capture/learned_stacks.h"
#include "profile/processes.h"
#include "run/task_stack.h"

namespace pmp {
namespace {

StackHints::Result result_of(const Walk& walk) {
  if (walk.lacked_registers) return StackHints::Result::registers_missing;
  // A scan can pass over frames, and so would teach too short a stack.
  const bool scanned =
      std::any_of(walk.frames.begin(), walk.frames.end(), [](const auto& each) { return each.scanned; });
  if (walk.end == StackEnd::complete) return scanned ? StackHints::Result::other : StackHints::Result::whole;
  return walk.end == StackEnd::short_copy ? StackHints::Result::copy_too_short : StackHints::Result::other;
}

}  // namespace

Analyser::Analyser(CaptureQueue& queue, const SearchPaths& paths, ModuleFinder::Fetch fetch,
                   std::function<void(ByteView)> sink, const FetchSideFile& fetch_side_file)
    : queue_(queue),
      wall_(queue.facts().is(fact::kMode, Mode::wall)),
      modules_(ModuleFinder(
          paths, std::move(fetch),
          [&queue](const std::string& file, const std::string& module) {
            queue.note([&](Facts& facts) { note_mismatch(facts, file, module); });
          },
          fetch_side_file)),
      namer_(builder_, fetch_side_file),
      writer_(builder_.catalog(), std::move(sink)) {
  flush();
}

Analyser::ThreadMemory& Analyser::thread(int pid, int tid, const std::string& name) {
  const auto [entry, fresh] = threads_.try_emplace({pid, tid});
  ThreadMemory& memory = entry->second;
  if (fresh || name != memory.name) {
    memory.name = name;
    memory.id = builder_.thread(pid, tid, name);
  }
  return memory;
}

Id Analyser::mentioned_thread(int pid, int tid, const std::string& name) {
  const auto known = threads_.find({pid, tid});
  if (known == threads_.end()) return thread(pid, tid, name).id;
  // A hold for a signal comes without a name. Another name does not rename the thread.
  return name.empty() || name == known->second.name ? known->second.id : builder_.thread(pid, tid, name);
}

Id Analyser::with_call(Id stack, const Snapshot& snapshot) {
  const Catalog& catalog = builder_.catalog();
  if (snapshot.call.empty() || (snapshot.running && !catalog.leaf_of(stack).at_syscall)) return stack;
  const Catalog::Node leaf = catalog.nodes[stack];
  return builder_.node(leaf.parent, namer_.in_call(leaf.location, snapshot.call));
}

void Analyser::move_to_handler(const Snapshot& snapshot, const ThreadMemory& interrupted, Sample& sample) {
  constexpr int kFirstHandlerTid = 100'001;
  // In the path, outermost first, where each handler begins: behind a frame that is not in a call.
  const size_t depth = walk_.frames.size();
  std::vector<size_t> starts;
  for (size_t i = 1; i < depth; ++i) {
    if (!walk_.frames[depth - i].site->code.in_call) starts.push_back(i);
  }
  if (starts.empty() && (snapshot.registers.exception != 0 || walk_.on_interrupt_stack)) starts.push_back(0);
  if (starts.empty()) return;

  const size_t start = starts.back();
  sample.stack = start == 0 ? 0 : interrupted.path[start - 1].second;
  if (snapshot.is_task && starts[0] > 0) {
    // All tasks' time is accounted for, so the interrupted one has a sample too.
    Sample of_task = sample;
    of_task.stack = interrupted.path[starts[0] - 1].second;
    of_task.waiting_for_cpu = true;
    writer_.add(of_task);
    sample.stack = 0;
  }
  const Id entry = namer_.as_handler(interrupted.path[start].first);
  for (size_t i = start; i < depth; ++i)
    sample.stack = builder_.node(sample.stack, i == start ? entry : interrupted.path[i].first);
  const Catalog& catalog = builder_.catalog();
  const std::string name = catalog.functions[catalog.locations[entry].frames.back().function].name;
  const auto [handler, fresh] = handlers_.try_emplace(name);
  if (fresh)
    handler->second = builder_.thread(snapshot.pid, kFirstHandlerTid + static_cast<int>(handlers_.size()) - 1, name);
  sample.thread = handler->second;
}

void Analyser::add(const Snapshot& snapshot) {
  ThreadMemory& memory = thread(snapshot.pid, snapshot.tid, snapshot.thread_name);
  Sample sample{snapshot.tick.index, snapshot.tick.time, snapshot.weight, snapshot.hold, memory.id};
  sample.running = snapshot.running;
  sample.reused = snapshot.reused;
  sample.from_other_cpu = snapshot.from_other_cpu;
  sample.waiting_for_cpu = snapshot.waiting_for_cpu && wall_;
  sample.suspended = snapshot.suspended;
  if (const std::optional<TaskWait>& wait = snapshot.task_wait) {
    sample.lock = builder_.lock({snapshot.pid, wait->address, wait->name, wait->kind});
    sample.holder = wait->holder;
  }
  if (snapshot.reused) {
    if (!memory.last) return queue_.count(fact::kLost);
    sample.stack = memory.last->stack;
    sample.end = memory.last->end;
    locks_.find_again(snapshot, sample);
    return writer_.add(sample);
  }

  if (snapshot.arch == nullptr) {
    sample.stack = with_call(builder_.node(sample.stack, namer_.inferred_location(snapshot.inferred)), snapshot);
    sample.end = snapshot.map != nullptr && snapshot.map->bare_metal ? StackEnd::no_register : StackEnd::not_stopped;
    return writer_.add(sample);
  }

  AddressSpace& space = spaces_.space_for(snapshot);
  walk_.go = memory.go;
  unwind(space, snapshot.registers, snapshot.memory, walk_);
  if (std::exchange(memory.go, walk_.go) != walk_.go) queue_.hints().learn(snapshot.tid, walk_.go);
  learn_stacks(queue_.hints(), snapshot, walk_.used, result_of(walk_));
  size_t depth = 0;
  for (auto frame = walk_.frames.rbegin(); frame != walk_.frames.rend(); ++frame, ++depth) {
    const Id location = namer_.location_of(*frame->site, frame->scanned, *snapshot.map);
    if (depth >= memory.path.size() || memory.path[depth].first != location) {
      memory.path.resize(depth);
      memory.path.emplace_back(location, builder_.node(sample.stack, location));
    }
    sample.stack = memory.path[depth].second;
  }
  namer_.count_sample_at(memory.path[depth - 1].first);
  const bool on_cpu = snapshot.running && !snapshot.waiting_for_cpu;
  // A waiting task is on no interrupt stack, so there its own frames are missing.
  sample.end = walk_.on_interrupt_stack && !on_cpu ? StackEnd::no_rule : walk_.end;
  if (on_cpu && snapshot.map->bare_metal) move_to_handler(snapshot, memory, sample);
  if (const auto idle = on_cpu ? namer_.idle_location(*walk_.frames[0].site) : std::nullopt) {
    sample.stack = builder_.node(sample.stack, *idle);
  }
  if (!snapshot.inferred.empty())
    sample.stack = builder_.node(sample.stack, namer_.inferred_location(snapshot.inferred));
  sample.stack = with_call(sample.stack, snapshot);
  locks_.find(snapshot, space, sample);
  memory.last = sample;
  writer_.add(sample);
}

void Analyser::drain() {
  constexpr Nanos kFlushEvery = 400 * kMillisecond;
  const CaptureQueue::Batch batch = queue_.take();
  namer_.expect_new_code();
  for (const ProcessInfo& process : batch.processes) add_process(command_lines_, recorded_form(process));
  for (const Snapshot& snapshot : batch.snapshots) locks_.note_thread(snapshot.tid);
  for (const Snapshot& snapshot : batch.snapshots) add(snapshot);
  for (const Hold& hold : batch.holds) {
    const bool of_all = hold.tid == Hold::kAllThreads;
    writer_.add(Stop{hold.time, hold.length,
                     of_all ? Stop::kAllThreads : mentioned_thread(hold.pid, hold.tid, hold.thread_name), hold.cause});
  }
  for (const ThreadUsage& each : batch.usages)
    writer_.add(mentioned_thread(each.pid, each.tid, each.thread_name), each.usage);
  if (now() - flushed_at_ > kFlushEvery) flush();
}

void Analyser::flush() {
  queue_.note([this](Facts& facts) { namer_.report_files(facts); });
  writer_.update(queue_.facts());
  writer_.update(command_lines_);
  writer_.flush();
  flushed_at_ = now();
}

void Analyser::finish() {
  drain();
  namer_.list_code();
  // A task that never ran has no samples to name it.
  for (const TaskStack& stack : task_stacks_in(queue_.facts())) builder_.thread(0, stack.tid, stack.name);
  flush();
  writer_.finish();
}

}  // namespace pmp
