#include "report/formats/latency.h"
#include "report/model/locks.h"

namespace pmp {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json doing_json(const std::string& thread, const std::optional<Doing>& doing) {
  const Doing known = doing.value_or(Doing());
  return {{"thread", text_or_null(thread)},
          {"function", text_or_null(known.function.name)},
          {"short_name", text_or_null(known.function.short_name())},
          {"place", text_or_null(known.place)},
          {"library_call", text_or_null(known.library_call)},
          {"running", doing ? Json(known.running) : Json()}};
}

Json parties_json(const std::vector<LockReport::Party>& parties, const Profile& profile) {
  Json list = Json::array();
  for (const LockReport::Party& party : parties) {
    Json json = doing_json(party.thread.empty() ? "[unknown]" : party.thread, party.doing);
    if (!party.doing) json["function"] = "[unknown]";
    json["tid"] = party.tid == 0 ? Json() : Json(party.tid);
    json.update(json_of(party.share, profile));
    list.push_back(std::move(json));
  }
  return list;
}

}  // namespace

Json locks_json(const Report& report) {
  const Profile& profile = report.summary.profile;
  Json list = Json::array();
  for (const LockReport& each : find_locks(report.summary, PartyKind::threads)) {
    list.push_back({{"name", lock_title(each.lock)},
                    {"kind", name_of(each.lock.kind)},
                    {"address", each.lock.address},
                    {"pid", each.lock.pid},
                    {"waited_s", each.waited},
                    {"waiters", parties_json(each.waiters, profile)},
                    {"holders", parties_json(each.holders, profile)}});
  }
  return list;
}

Json stalls_json(const Report& report) {
  Json list = Json::array();
  for (const Stall& stall : find_stalls(report.summary)) {
    const Catalog::Thread& thread = report.summary.profile.catalog.threads[stall.thread];
    Json json = doing_json(thread.name, stall.doing);
    json.update({{"function", stall.function.name},
                 {"short_name", stall.function.short_name()},
                 {"tid", thread.tid},
                 {"from_s", to_seconds(stall.from)},
                 {"length_s", to_seconds(stall.length)},
                 {"shortest_s", to_seconds(stall.shortest)},
                 {"longest_s", to_seconds(stall.longest)},
                 {"lock", text_or_null(stall.lock)},
                 {"repeats", stall.repeats},
                 {"period_s", known_if(stall.period.has_value(), to_seconds(stall.period.value_or(0)))},
                 {"meanwhile", Json::array()}});
    for (const Stall::Other& other : stall.meanwhile) {
      json["meanwhile"].push_back(doing_json(other.thread, other.doing));
      json["meanwhile"].back()["holds_the_lock"] = other.holds_the_lock;
    }
    list.push_back(std::move(json));
  }
  return list;
}

}  // namespace pmp
