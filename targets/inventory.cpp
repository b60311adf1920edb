// Ordinary C++ whose time is nearly all in the standard library. It parses orders for the first third of its run, and
// then ranks and indexes items, while a second thread works in bursts. At its end it prints the share of its CPU time
// that it has measured for each function. Usage: inventory [MILLISECONDS OF CPU TIME]

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "work.h"

namespace {

volatile double result;

FRAME void parse_orders() {
  for (int i = 0; i < 2000; ++i) {
    std::istringstream line("order " + std::to_string(i) + " 12.5");
    std::string word;
    double price = 0;
    line >> word >> price >> price;
    result = price;
  }
}

FRAME void rank_items() {
  std::vector<std::string> names(6000);
  for (size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i * 7907 % 9973);
  std::sort(names.begin(), names.end());
}

FRAME void update_index() {
  std::map<int, std::string> index;
  for (int i = 0; i < 6000; ++i) index[i * 7907 % 9973] = "a name too long to be stored in place";
}

FRAME void forecast_demand() {
  for (int day = 0; day < 40000; ++day) result = std::sin(day * 0.01);
}

struct Step {
  const char* name;
  void (*work)();
  int64_t time = 0;

  void run() {
    const int64_t start = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    work();
    time += nanoseconds(CLOCK_THREAD_CPUTIME_ID) - start;
  }
};

}  // namespace

int main(int argc, char** argv) {
  const int64_t length = number_argument(argc, argv, 1, 6000) * 1000000;
  const auto used = [] { return nanoseconds(CLOCK_PROCESS_CPUTIME_ID); };
  Step parse{"parse_orders", parse_orders};
  Step rank{"rank_items", rank_items};
  Step update{"update_index", update_index};
  Step forecast{"forecast_demand", forecast_demand};
  std::thread planner([&] {
    while (used() < length) {
      forecast.run();
      std::this_thread::sleep_for(std::chrono::milliseconds(4));
    }
  });
  while (used() < length / 3) parse.run();
  while (used() < length) {
    rank.run();
    update.run();
  }
  planner.join();
  const auto total = static_cast<double>(used());
  for (const Step& step : {parse, rank, update, forecast})
    printf("measured %s %.4f\n", step.name, static_cast<double>(step.time) / total);
}
