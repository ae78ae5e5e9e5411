/* muster._native: libmuster's C API for the Python package. muster/_native.pyi has the signatures.
 *
 * The path of a call: a method of muster.Group checks the arguments and finds the data's address.
 * A method here releases the GIL, calls libmuster and turns an error number into an exception.
 * While libmuster waits, it calls run_signal_handlers(), so that Ctrl-C interrupts the wait.
 *
 * The module trusts the addresses that the package passes. It uses only the stable ABI of Python
 * 3.9, whichever headers it is built with. That rules out Py_RETURN_NONE and the "#" formats of
 * PyArg_ParseTuple(), which newer headers compile to code that is wrong for an older Python.
 */
#include <Python.h>
#include <muster/muster.h>
#include <muster/nccl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ---- Calling libmuster ---- */

/* muster._errors.error_for */
static PyObject *error_for;

/* Non-null while this thread has released the GIL for an interruptible call. */
static _Thread_local PyThreadState *saved_thread;

static void release_gil(void) { saved_thread = PyEval_SaveThread(); }

static void acquire_gil(void) {
  PyEval_RestoreThread(saved_thread);
  saved_thread = NULL;
}

/* libmuster's interrupt check. Python runs signal handlers in the main thread only, and the other
 * threads must not take the GIL here: during shutdown, Python would end them with pthread_exit(),
 * which cannot unwind through libmuster. */
static int run_signal_handlers(void *context) {
  if (saved_thread == NULL || syscall(SYS_gettid) != getpid()) return 0;
  acquire_gil();
  const bool raised = PyErr_Occurred() != NULL || PyErr_CheckSignals() != 0;
  release_gil();
  return raised;
}

/* Evaluates to the error number of `call`, which runs without the GIL. */
#define WITHOUT_GIL(call) (release_gil(), with_gil(call))

static int with_gil(int code) {
  acquire_gil();
  return code;
}

/* Returns false, with an exception set, if a signal handler raised one or `code` is an error. */
static bool succeeded(int code) {
  if (PyErr_Occurred() != NULL) return false;
  if (code == MUSTER_OK) return true;
  const char *detail = muster_last_error();
  PyObject *message = PyUnicode_DecodeUTF8(detail, (Py_ssize_t)strlen(detail), "replace");
  PyObject *error = PyObject_CallFunction(error_for, "iN", code, message);
  if (error != NULL) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  return false;
}

static PyObject *none_or_raise(int code) { return succeeded(code) ? Py_BuildValue("") : NULL; }

static PyObject *size_or_raise(int code, size_t size) {
  return succeeded(code) ? PyLong_FromSize_t(size) : NULL;
}

static PyObject *address_or_raise(int code, void *address) {
  return succeeded(code) ? PyLong_FromVoidPtr(address) : NULL;
}

/* An "O&" converter from an int, or None for a null pointer. */
static int to_pointer(PyObject *address, void *result) {
  void *pointer = address == Py_None ? NULL : PyLong_AsVoidPtr(address);
  *(void **)result = pointer;
  return pointer != NULL || PyErr_Occurred() == NULL;
}

struct key {
  char *data;
  Py_ssize_t size;
};

/* An "O&" converter from bytes. */
static int to_key(PyObject *bytes, void *result) {
  struct key *key = result;
  return PyBytes_AsStringAndSize(bytes, &key->data, &key->size) == 0;
}

/* ---- Objects that own a muster_t or a muster_request_t ---- */

struct owner {
  PyObject base;
  void *pointer;
  /* For a request, the object whose memory libmuster reads or writes. */
  PyObject *memory;
};

static void *pointer_of(PyObject *self) { return ((struct owner *)self)->pointer; }

static PyObject *owner_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  void *pointer = NULL;
  PyObject *memory = NULL;
  if (!PyArg_ParseTuple(args, "O&|O", to_pointer, &pointer, &memory)) return NULL;
  struct owner *self = (struct owner *)PyType_GenericAlloc(type, 0);
  if (self == NULL) return NULL;
  Py_XINCREF(memory);
  self->pointer = pointer;
  self->memory = memory;
  return &self->base;
}

/* Frees nothing once the exit handlers have run, since a daemon thread may still be moving a
 * request's data. In a forked child, libmuster itself refuses to free what belongs to the parent.
 */
static void owner_dealloc(PyObject *self, int (*free_pointer)(void *)) {
  if (Py_IsInitialized()) {
    /* Not WITHOUT_GIL: a destructor cannot pass on an exception from a signal handler. */
    PyThreadState *thread = PyEval_SaveThread();
    free_pointer(pointer_of(self));
    PyEval_RestoreThread(thread);
    Py_XDECREF(((struct owner *)self)->memory);
  }
  PyTypeObject *type = Py_TYPE(self);
  PyObject_Free(self);
  Py_DECREF(type);
}

/* ---- Results of unknown size ---- */

/* The arguments of a get, a fetch or a recv, apart from the buffer. */
struct query {
  muster_t *handle;
  struct key key;
  int timeout_ms;
  int source;
  int tag;
};

typedef int read_function(const struct query *query, void *buffer, size_t capacity, size_t *size);

static int read_value(const struct query *query, void *buffer, size_t capacity, size_t *size) {
  return muster_get_bytes(query->handle, query->key.data, query->key.size, buffer, capacity, size);
}

static int read_published(const struct query *query, void *buffer, size_t capacity, size_t *size) {
  return muster_fetch_bytes(query->handle, query->key.data, query->key.size, buffer, capacity, size,
                            query->timeout_ms);
}

static int read_message(const struct query *query, void *buffer, size_t capacity, size_t *size) {
  return muster_recv(query->handle, buffer, capacity, query->source, query->tag, size);
}

/* Returns the result as bytes. While the buffer is too small, retries with the size needed. */
static PyObject *read_bytes(read_function *read_into, const struct query *query) {
  enum { FIRST_CAPACITY = 1024 };
  size_t size = FIRST_CAPACITY;
  for (;;) {
    const size_t capacity = size;
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)capacity);
    if (bytes == NULL) return NULL;
    char *buffer = PyBytes_AsString(bytes);
    const int code = WITHOUT_GIL(read_into(query, buffer, capacity, &size));
    const bool retry = code == MUSTER_ERR_TOO_SMALL && PyErr_Occurred() == NULL;
    PyObject *result = NULL;
    if (!retry && succeeded(code)) {
      if (size == capacity) return bytes;
      result = PyBytes_FromStringAndSize(buffer, (Py_ssize_t)size);
    }
    Py_DECREF(bytes);
    if (!retry) return result;
  }
}

/* ---- GroupHandle ---- */

/* Set by Python's exit handler, which cannot see the exit code. */
static bool is_exiting;

static void finalize_if_successful(int exit_code, void *handle) {
  if (exit_code == 0) muster_finalize(handle);
}

static int free_group(void *handle) {
  return is_exiting ? on_exit(finalize_if_successful, handle) : muster_finalize(handle);
}

static void group_dealloc(PyObject *self) { owner_dealloc(self, free_group); }

static PyObject *group_layout(PyObject *self, PyObject *unused) {
  const muster_t *handle = pointer_of(self);
  return Py_BuildValue("iiiiii", muster_rank(handle), muster_size(handle),
                       muster_local_rank(handle), muster_local_size(handle), muster_node(handle),
                       muster_node_count(handle));
}

static PyObject *group_abort(PyObject *self, PyObject *args) {
  int exit_code = 0;
  PyObject *message = NULL;
  if (!PyArg_ParseTuple(args, "iS", &exit_code, &message)) return NULL;
  const char *text = PyBytes_AsString(message);
  return none_or_raise(WITHOUT_GIL(muster_abort(pointer_of(self), exit_code, text)));
}

static PyObject *group_split(PyObject *self, PyObject *args) {
  int color = 0;
  int key = 0;
  muster_t *subgroup = NULL;
  if (!PyArg_ParseTuple(args, "ii", &color, &key)) return NULL;
  const int code = WITHOUT_GIL(muster_split(pointer_of(self), color, key, &subgroup));
  return address_or_raise(code, subgroup);
}

typedef int write_function(muster_t *, const void *, size_t, const void *, size_t);

static PyObject *write_value(write_function *write_key, PyObject *self, PyObject *args) {
  struct key key;
  void *value = NULL;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(args, "O&O&n", to_key, &key, to_pointer, &value, &size)) return NULL;
  return none_or_raise(WITHOUT_GIL(write_key(pointer_of(self), key.data, key.size, value, size)));
}

static PyObject *group_put(PyObject *self, PyObject *args) {
  return write_value(muster_put_bytes, self, args);
}

static PyObject *group_publish(PyObject *self, PyObject *args) {
  return write_value(muster_publish_bytes, self, args);
}

static PyObject *group_fence(PyObject *self, PyObject *unused) {
  return none_or_raise(WITHOUT_GIL(muster_fence(pointer_of(self))));
}

static PyObject *group_get(PyObject *self, PyObject *key) {
  struct query query = {.handle = pointer_of(self)};
  return to_key(key, &query.key) ? read_bytes(read_value, &query) : NULL;
}

static PyObject *group_contains(PyObject *self, PyObject *key) {
  struct query query = {.handle = pointer_of(self)};
  if (!to_key(key, &query.key)) return NULL;
  const int code = WITHOUT_GIL(read_value(&query, NULL, 0, NULL));
  const bool answered = code == MUSTER_ERR_TOO_SMALL || code == MUSTER_ERR_NOT_FOUND;
  if (!succeeded(answered ? MUSTER_OK : code)) return NULL;
  return PyBool_FromLong(code != MUSTER_ERR_NOT_FOUND);
}

static PyObject *group_fetch(PyObject *self, PyObject *args) {
  struct query query = {.handle = pointer_of(self)};
  if (!PyArg_ParseTuple(args, "O&i", to_key, &query.key, &query.timeout_ms)) return NULL;
  return read_bytes(read_published, &query);
}

static PyObject *group_barrier(PyObject *self, PyObject *unused) {
  return none_or_raise(WITHOUT_GIL(muster_barrier(pointer_of(self))));
}

/* The arguments of a reduction. Only reduce has a root. */
struct reduction {
  void *in;
  void *out;
  Py_ssize_t count;
  int type;
  int op;
  int root;
};

static bool parse_reduction(PyObject *args, struct reduction *call) {
  return PyArg_ParseTuple(args, "O&O&nii|i", to_pointer, &call->in, to_pointer, &call->out,
                          &call->count, &call->type, &call->op, &call->root);
}

static PyObject *group_allreduce(PyObject *self, PyObject *args) {
  struct reduction call = {0};
  if (!parse_reduction(args, &call)) return NULL;
  return none_or_raise(WITHOUT_GIL(
      muster_allreduce(pointer_of(self), call.in, call.out, call.count, call.type, call.op)));
}

static PyObject *group_reduce(PyObject *self, PyObject *args) {
  struct reduction call = {0};
  if (!parse_reduction(args, &call)) return NULL;
  return none_or_raise(WITHOUT_GIL(muster_reduce(pointer_of(self), call.in, call.out, call.count,
                                                 call.type, call.op, call.root)));
}

static PyObject *group_broadcast(PyObject *self, PyObject *args) {
  void *buffer = NULL;
  Py_ssize_t size = 0;
  int root = 0;
  if (!PyArg_ParseTuple(args, "O&ni", to_pointer, &buffer, &size, &root)) return NULL;
  return none_or_raise(WITHOUT_GIL(muster_broadcast(pointer_of(self), buffer, size, root)));
}

static PyObject *group_allgather(PyObject *self, PyObject *args) {
  void *mine = NULL;
  Py_ssize_t size = 0;
  void *all = NULL;
  if (!PyArg_ParseTuple(args, "O&nO&", to_pointer, &mine, &size, to_pointer, &all)) return NULL;
  return none_or_raise(WITHOUT_GIL(muster_allgather(pointer_of(self), mine, size, all)));
}

static PyObject *group_nccl_unique_id(PyObject *self, PyObject *unused) {
  ncclUniqueId id;
  if (!succeeded(WITHOUT_GIL(muster_nccl_unique_id(pointer_of(self), &id)))) return NULL;
  return PyBytes_FromStringAndSize(id.internal, sizeof id.internal);
}

/* The arguments of a send or a receive. */
struct message {
  void *data;
  Py_ssize_t size;
  int peer;
  int tag;
};

static bool parse_message(PyObject *args, struct message *call) {
  return PyArg_ParseTuple(args, "O&nii", to_pointer, &call->data, &call->size, &call->peer,
                          &call->tag);
}

static PyObject *group_send(PyObject *self, PyObject *args) {
  struct message call;
  if (!parse_message(args, &call)) return NULL;
  return none_or_raise(
      WITHOUT_GIL(muster_send(pointer_of(self), call.data, call.size, call.peer, call.tag)));
}

static PyObject *group_recv(PyObject *self, PyObject *args) {
  struct query query = {.handle = pointer_of(self)};
  if (!PyArg_ParseTuple(args, "ii", &query.source, &query.tag)) return NULL;
  return read_bytes(read_message, &query);
}

static PyObject *group_recv_into(PyObject *self, PyObject *args) {
  struct message call;
  size_t size = 0;
  if (!parse_message(args, &call)) return NULL;
  const int code =
      WITHOUT_GIL(muster_recv(pointer_of(self), call.data, call.size, call.peer, call.tag, &size));
  return size_or_raise(code, size);
}

static PyObject *group_isend(PyObject *self, PyObject *args) {
  struct message call;
  muster_request_t *request = NULL;
  if (!parse_message(args, &call)) return NULL;
  const int code = WITHOUT_GIL(
      muster_isend(pointer_of(self), call.data, call.size, call.peer, call.tag, &request));
  return address_or_raise(code, request);
}

static PyObject *group_irecv(PyObject *self, PyObject *args) {
  struct message call;
  muster_request_t *request = NULL;
  if (!parse_message(args, &call)) return NULL;
  const int code = WITHOUT_GIL(
      muster_irecv(pointer_of(self), call.data, call.size, call.peer, call.tag, &request));
  return address_or_raise(code, request);
}

static PyMethodDef group_methods[] = {
    {"layout", group_layout, METH_NOARGS, NULL},
    {"abort", group_abort, METH_VARARGS, NULL},
    {"split", group_split, METH_VARARGS, NULL},
    {"put", group_put, METH_VARARGS, NULL},
    {"publish", group_publish, METH_VARARGS, NULL},
    {"fence", group_fence, METH_NOARGS, NULL},
    {"get", group_get, METH_O, NULL},
    {"contains", group_contains, METH_O, NULL},
    {"fetch", group_fetch, METH_VARARGS, NULL},
    {"barrier", group_barrier, METH_NOARGS, NULL},
    {"allreduce", group_allreduce, METH_VARARGS, NULL},
    {"reduce", group_reduce, METH_VARARGS, NULL},
    {"broadcast", group_broadcast, METH_VARARGS, NULL},
    {"allgather", group_allgather, METH_VARARGS, NULL},
    {"nccl_unique_id", group_nccl_unique_id, METH_NOARGS, NULL},
    {"send", group_send, METH_VARARGS, NULL},
    {"recv", group_recv, METH_VARARGS, NULL},
    {"recv_into", group_recv_into, METH_VARARGS, NULL},
    {"isend", group_isend, METH_VARARGS, NULL},
    {"irecv", group_irecv, METH_VARARGS, NULL},
    {0},
};

/* ---- RequestHandle ---- */

static int free_request(void *request) { return muster_request_free(request); }

static void request_dealloc(PyObject *self) { owner_dealloc(self, free_request); }

static PyObject *request_wait(PyObject *self, PyObject *args) {
  int timeout_ms = 0;
  size_t size = 0;
  if (!PyArg_ParseTuple(args, "i", &timeout_ms)) return NULL;
  const int code = WITHOUT_GIL(muster_wait(pointer_of(self), timeout_ms, &size));
  return size_or_raise(code, size);
}

static PyMethodDef request_methods[] = {
    {"wait", request_wait, METH_VARARGS, NULL},
    {0},
};

/* ---- The module ---- */

static PyObject *native_init(PyObject *module, PyObject *unused) {
  muster_t *world = NULL;
  const int code = WITHOUT_GIL(muster_init(&world));
  return address_or_raise(code, world);
}

static PyObject *native_version(PyObject *module, PyObject *unused) {
  return PyUnicode_FromString(muster_version());
}

/* Py_buffer joined the stable ABI only in Python 3.11. This older function is in the stable ABI of
 * every Python 3, although the headers of 3.13 no longer declare it. It is deprecated because it
 * does not lock the buffer, which the caller's memoryview does. */
PyAPI_FUNC(int) PyObject_AsReadBuffer(PyObject *obj, const void **buffer, Py_ssize_t *buffer_len);

static PyObject *native_address_of(PyObject *module, PyObject *view) {
  const void *data = NULL;
  Py_ssize_t size = 0;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  if (PyObject_AsReadBuffer(view, &data, &size) != 0) return NULL;
#pragma GCC diagnostic pop
  return PyLong_FromVoidPtr((void *)data);
}

static PyObject *native_copy(PyObject *module, PyObject *args) {
  void *target = NULL;
  void *source = NULL;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(args, "O&O&n", to_pointer, &target, to_pointer, &source, &size)) {
    return NULL;
  }
  PyThreadState *thread = PyEval_SaveThread();
  if (size > 0) memcpy(target, source, size);
  PyEval_RestoreThread(thread);
  return Py_BuildValue("");
}

static PyObject *native_begin_exit(PyObject *module, PyObject *unused) {
  is_exiting = true;
  return Py_BuildValue("");
}

static PyMethodDef functions[] = {
    {"begin_exit", native_begin_exit, METH_NOARGS, NULL},
    {"init", native_init, METH_NOARGS, NULL},
    {"version", native_version, METH_NOARGS, NULL},
    {"address_of", native_address_of, METH_O, NULL},
    {"copy", native_copy, METH_VARARGS, NULL},
    {0},
};

static bool add_type(PyObject *module, const char *name, PyMethodDef *methods, destructor dealloc) {
  PyType_Slot slots[] = {
      {Py_tp_new, owner_new}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
  PyType_Spec spec = {name, sizeof(struct owner), 0, Py_TPFLAGS_DEFAULT, slots};
  PyObject *type = PyType_FromSpec(&spec);
  if (type == NULL) return false;
  const int result = PyObject_SetAttrString(module, strrchr(name, '.') + 1, type);
  Py_DECREF(type);
  return result == 0;
}

static bool set_up(PyObject *module) {
  PyObject *errors = PyImport_ImportModule("muster._errors");
  if (errors == NULL) return false;
  error_for = PyObject_GetAttrString(errors, "error_for");
  Py_DECREF(errors);
  return error_for != NULL &&
         add_type(module, "muster._native.GroupHandle", group_methods, group_dealloc) &&
         add_type(module, "muster._native.RequestHandle", request_methods, request_dealloc) &&
         succeeded(muster_set_interrupt_check(run_signal_handlers, NULL));
}

PyMODINIT_FUNC PyInit__native(void) {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "muster._native", .m_size = -1,
                                   .m_methods = functions};
  PyObject *module = PyModule_Create(&definition);
  if (module == NULL) return NULL;
#ifdef Py_GIL_DISABLED
  PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  if (!set_up(module)) Py_CLEAR(module);
  return module;
}
