#include "lib/client/wait_report.hpp"

namespace muster::client {

using namespace wire::local;

WaitReport::WaitReport(const Contact &contact, const wire::WaitInfo &wait_info)
    : connection_(contact, Purpose::native, welcome_) {
  connection_.send(Await{wait_info});
}

void WaitReport::throw_verdict() {
  connection_.receive();
  fail(MUSTER_ERR_PROTOCOL, "the agent answered a wait without a fault");
}

}  // namespace muster::client
