#include "rsp/wire/serial_port.h"

#include <fcntl.h>
#include <sys/file.h>
#include <termios.h>

#include <array>
#include <cerrno>

#include "rsp/wire/packet.h"

namespace pmp {
namespace {

speed_t speed_of(uint32_t baud) {
  constexpr std::array<std::pair<uint32_t, speed_t>, 17> kSpeeds{{
      {9600, B9600},
      {19200, B19200},
      {38400, B38400},
      {57600, B57600},
      {115200, B115200},
      {230400, B230400},
      {460800, B460800},
      {500000, B500000},
      {576000, B576000},
      {921600, B921600},
      {1000000, B1000000},
      {1152000, B1152000},
      {1500000, B1500000},
      {2000000, B2000000},
      {2500000, B2500000},
      {3000000, B3000000},
      {4000000, B4000000},
  }};
  for (const auto& [rate, speed] : kSpeeds) {
    if (rate == baud) return speed;
  }
  fail<UsageError>("--baud: {} is not a standard rate from 9600 to 4000000, such as 115200 or 921600", baud);
}

}  // namespace

void check_baud(uint32_t baud) { speed_of(baud); }

Fd open_serial_port(const std::string& path, uint32_t baud) {
  Fd port(open(path.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  if (!port) {
    fail<LinkError>("cannot open {}: {}; {}", path, errno_text(errno),
                    errno == EACCES ? "join the group that owns it, as a rule dialout" : "check the cable");
  }
  termios settings{};
  if (tcgetattr(port.get(), &settings) != 0) fail("{} is not a serial line; give one such as /dev/ttyUSB0", path);
  if (flock(port.get(), LOCK_EX | LOCK_NB) != 0) fail("another program is using {}; close that first", path);
  cfmakeraw(&settings);
  settings.c_cflag = (settings.c_cflag | CLOCAL | CREAD) & ~static_cast<tcflag_t>(CSTOPB | CRTSCTS);
  settings.c_iflag &= ~static_cast<tcflag_t>(IXOFF | IXANY);
  cfsetspeed(&settings, speed_of(baud));
  if (tcsetattr(port.get(), TCSANOW, &settings) != 0) {
    fail("cannot set {} to {} baud: {}; try another --baud", path, baud, errno_text(errno));
  }
  tcflush(port.get(), TCIFLUSH);
  return port;
}

}  // namespace pmp
