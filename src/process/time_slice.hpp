// How soon this thread gets a CPU on a busy node.
#pragma once

namespace muster::process {

// From Linux 6.12 on, a thread with a short time slice runs sooner after it is woken, and gets no
// more CPU time for it. The policy and the nice value stay, and children get the usual slice. Has
// no effect on an older kernel, or where the call is forbidden.
void shorten_time_slice();

}  // namespace muster::process
