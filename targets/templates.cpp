// C++ with namespaces, templates, a lambda, and a function that is always inlined. Usage: templates [SECONDS]

#include <array>

#include "work.h"

namespace geometry {

template <typename Number>
__attribute__((always_inline)) inline Number mix(Number seed) {
  SPIN(20000);
  return seed + 1;
}

template <typename Number, size_t kSize>
class Mesh {
 public:
  FRAME void refine() {
    for (Number& point : points_) point = mix(point);
  }

 private:
  std::array<Number, kSize> points_{};
};

template <typename Step>
FRAME void repeat(Step step) {
  while (finished == 0) step();
}

}  // namespace geometry

int main(int argc, char** argv) {
  geometry::Mesh<int, 8> mesh;
  begin(argc > 1 ? argv[1] : nullptr);
  geometry::repeat([&] { mesh.refine(); });
}
