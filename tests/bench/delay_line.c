/* A cable that takes time, for kernels without netem: delay_line MICROSECONDS INTERFACE INTERFACE
 *
 * Makes the two TAP interfaces, and then goes on in the background. A frame that one of them sends
 * reaches the other after the delay.
 */
#define _GNU_SOURCE 1
#include <err.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { CAPACITY = 1024 };

static struct frame {
  long long due_ns;
  int to;
  ssize_t size;
  char bytes[9100];
} frames[CAPACITY];

static long long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static int open_tap(const char *name) {
  struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI};
  snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
  const int tap = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
  if (tap < 0 || ioctl(tap, TUNSETIFF, &request) != 0) err(1, "cannot make %s", name);
  return tap;
}

int main(int argc, char **argv) {
  if (argc != 4) errx(2, "usage: delay_line MICROSECONDS INTERFACE INTERFACE");
  const long long delay_ns = atoll(argv[1]) * 1000;
  struct pollfd taps[2] = {{open_tap(argv[2]), POLLIN, 0}, {open_tap(argv[3]), POLLIN, 0}};
  if (daemon(0, 0) != 0) err(1, "cannot go into the background");
  prctl(PR_SET_TIMERSLACK, 1);
  for (size_t first = 0, end = 0;;) {
    for (; first < end && frames[first % CAPACITY].due_ns <= now_ns(); first++) {
      const struct frame *frame = &frames[first % CAPACITY];
      /* An interface that is down drops the frame. */
      if (write(frame->to, frame->bytes, frame->size) < 0) continue;
    }
    if (first == end) first = end = 0;
    const long long left = first < end ? frames[first % CAPACITY].due_ns - now_ns() : 0;
    const struct timespec pause = {left / 1000000000, left > 0 ? left % 1000000000 : 0};
    ppoll(taps, 2, first < end ? &pause : NULL, NULL);
    for (int side = 0; side < 2; side++) {
      for (; taps[side].revents != 0 && end - first < CAPACITY; end++) {
        struct frame *frame = &frames[end % CAPACITY];
        frame->size = read(taps[side].fd, frame->bytes, sizeof frame->bytes);
        if (frame->size <= 0) break;
        frame->to = taps[1 - side].fd;
        frame->due_ns = now_ns() + delay_ns;
      }
    }
  }
}
