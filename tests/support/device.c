/* What the tests do on any device, through its own table. */
#include "device.h"

#include "comm/comm.h"
#include "memory/device.h"

#include <sched.h>

bool test_on_lane(void) {
  const char *how = getenv("TEST_DEVICE");
  return how && !strcmp(how, "lane");
}

static void *allocate(hc_comm *comm, hc_device_memory where, const void *contents, int64_t bytes) {
  hc_device *device = comm->context.device;
  void *memory = NULL;
  assert_ok(
      device->ops->allocate(device, where, bytes ? bytes : 1, bytes ? contents : NULL, &memory));
  return memory;
}

void *test_device_new(hc_comm *comm, const void *contents, int64_t bytes) {
  return allocate(comm, HC_ON_DEVICE, contents, bytes);
}

void test_device_free(hc_comm *comm, void *memory) {
  if (memory) comm->context.device->ops->release(comm->context.device, HC_ON_DEVICE, memory);
}

void test_queue_copy(hc_comm *comm, void *to, const void *from, int64_t bytes, void *stream) {
  assert_ok(comm->context.device->ops->copy(comm->context.device, to, from, bytes, stream));
}

void test_stream_wait(hc_comm *comm, void *stream) {
  hc_device *device = comm->context.device;
  void *event = NULL;
  assert_ok(device->ops->event_new(device, &event));
  assert_ok(device->ops->record(device, event, stream));
  bool reached = false;
  for (int polls = 0; !reached; polls++) {
    assert_ok(device->ops->query(device, event, &reached));
    if (polls > 16) sched_yield();
  }
  device->ops->event_release(device, event);
}

static void carry(hc_comm *comm, void *to, const void *from, int64_t bytes, bool up) {
  if (!bytes) return;
  void *pinned = allocate(comm, HC_PINNED, up ? from : NULL, bytes);
  void *stream = test_device.stream_new(comm);
  test_queue_copy(comm, up ? to : pinned, up ? pinned : from, bytes, stream);
  test_stream_wait(comm, stream);
  if (!up) memcpy(to, pinned, bytes);
  test_device.stream_release(comm, stream);
  comm->context.device->ops->release(comm->context.device, HC_PINNED, pinned);
}

void test_upload(hc_comm *comm, void *to, const void *from, int64_t bytes) {
  carry(comm, to, from, bytes, true);
}

void test_download(hc_comm *comm, void *to, const void *from, int64_t bytes) {
  carry(comm, to, from, bytes, false);
}
