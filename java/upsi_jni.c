/* The native methods of upsi.Client. A helper that returns NULL or false leaves an exception
 * pending, and one that returns an object does nothing if an exception is pending already. */
#include <jni.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <upsi.h>

enum { BUFFER_BYTES = 1 << 16 };

/* The context and the connection of a upsi_transport. Its references are global, because a helper
 * thread of the library may use them. */
typedef struct {
  upsi_transport transport;
  JavaVM* vm;
  jobject callbacks;
  jbyteArray buffer;
  jmethodID open, read, write, close;
} bridge;

static bool failed(JNIEnv* env) { return (*env)->ExceptionCheck(env); }

static jobject construct(JNIEnv* env, const char* name, const char* signature, ...) {
  if (failed(env)) return NULL;
  jclass type = (*env)->FindClass(env, name);
  jmethodID constructor = type ? (*env)->GetMethodID(env, type, "<init>", signature) : NULL;
  if (constructor == NULL) return NULL;
  va_list arguments;
  va_start(arguments, signature);
  jobject object = (*env)->NewObjectV(env, type, constructor, arguments);
  va_end(arguments);
  return object;
}

static void throw_object(JNIEnv* env, jobject exception) {
  if (exception != NULL) (*env)->Throw(env, exception);
}

/* Not every JNI function that fails for lack of memory throws by itself. */
static bool allocated(JNIEnv* env, const void* pointer) {
  if (pointer == NULL) throw_object(env, construct(env, "java/lang/OutOfMemoryError", "()V"));
  return pointer != NULL;
}

static jbyteArray new_bytes(JNIEnv* env, const void* bytes, size_t size) {
  if (failed(env)) return NULL;
  jbyteArray array = (*env)->NewByteArray(env, (jsize)size);
  if (array != NULL && size > 0) (*env)->SetByteArrayRegion(env, array, 0, (jsize)size, bytes);
  return array;
}

static jbyteArray new_text(JNIEnv* env, const char* text) {
  return new_bytes(env, text, strlen(text));
}

static bool succeeded(JNIEnv* env, upsi_status status, const upsi_error* error) {
  if (status == UPSI_OK) return true;
  jbyteArray name = new_text(env, upsi_status_name(status));
  jbyteArray message = new_text(env, error->message);
  throw_object(env, construct(env, "upsi/UpsiException", "([B[B)V", name, message));
  return false;
}

/* Sets `*copy` to memory that the caller frees. It stays NULL if `array` is null. */
static bool copy_bytes(JNIEnv* env, jbyteArray array, char** copy) {
  if (array == NULL) return true;
  const jsize size = (*env)->GetArrayLength(env, array);
  *copy = malloc((size_t)size + 1);
  if (!allocated(env, *copy)) return false;
  (*env)->GetByteArrayRegion(env, array, 0, size, (jbyte*)*copy);
  return !failed(env);
}

/* Calls a method of upsi.Callbacks from any thread. The bytes `from` go into the buffer before the
 * call, and the buffer's bytes go `to` after it. Either may be NULL. */
static jint call_back(const bridge* self, jmethodID method, const uint8_t* from, uint8_t* to,
                      size_t size) {
  JavaVM* vm = self->vm;
  JNIEnv* env = NULL;
  const bool is_helper = (*vm)->GetEnv(vm, (void**)&env, JNI_VERSION_1_6) != JNI_OK;
  /* Android declares the second parameter as JNIEnv**, and the JDK as void**.
   * NOLINTNEXTLINE(bugprone-multi-level-implicit-pointer-conversion) */
  if (is_helper && (*vm)->AttachCurrentThread(vm, (void*)&env, NULL) != JNI_OK) return -1;

  const jsize most = size < BUFFER_BYTES ? (jsize)size : BUFFER_BYTES;
  if (from != NULL) (*env)->SetByteArrayRegion(env, self->buffer, 0, most, (const jbyte*)from);
  const jvalue arguments[] = {{.l = self->buffer}, {.i = most}};
  jint result = (*env)->CallIntMethodA(env, self->callbacks, method, arguments);
  if (failed(env)) {
    /* The methods catch everything, so the JVM could not even enter this one. */
    (*env)->ExceptionClear(env);
    result = -1;
  }
  if (to != NULL && result > 0) {
    (*env)->GetByteArrayRegion(env, self->buffer, 0, result, (jbyte*)to);
  }

  if (is_helper) (*vm)->DetachCurrentThread(vm);
  return result;
}

static int open_connection(void* context, void** connection) {
  const bridge* self = context;
  *connection = context;
  return call_back(self, self->open, NULL, NULL, 0);
}

static ptrdiff_t read_connection(void* connection, uint8_t* bytes, size_t size) {
  const bridge* self = connection;
  return call_back(self, self->read, NULL, bytes, size);
}

static ptrdiff_t write_connection(void* connection, const uint8_t* bytes, size_t size) {
  const bridge* self = connection;
  return call_back(self, self->write, bytes, NULL, size);
}

static void close_connection(void* connection) {
  const bridge* self = connection;
  call_back(self, self->close, NULL, NULL, 0);
}

static jmethodID method_of(JNIEnv* env, jclass type, const char* name, const char* signature) {
  return failed(env) ? NULL : (*env)->GetMethodID(env, type, name, signature);
}

/* `self` starts as zeros. Release it after a failure too. */
static bool make_bridge(JNIEnv* env, jobject callbacks, bridge* self) {
  self->transport = (upsi_transport){.struct_size = sizeof(upsi_transport),
                                     .context = self,
                                     .open = open_connection,
                                     .read = read_connection,
                                     .write = write_connection,
                                     .close = close_connection};
  (*env)->GetJavaVM(env, &self->vm);
  jclass type = (*env)->GetObjectClass(env, callbacks);
  self->open = method_of(env, type, "open", "()I");
  self->read = method_of(env, type, "read", "([BI)I");
  self->write = method_of(env, type, "write", "([BI)I");
  self->close = method_of(env, type, "close", "()I");
  jbyteArray buffer = failed(env) ? NULL : (*env)->NewByteArray(env, BUFFER_BYTES);
  if (buffer == NULL) return false;
  self->buffer = (*env)->NewGlobalRef(env, buffer);
  if (!allocated(env, self->buffer)) return false;
  self->callbacks = (*env)->NewGlobalRef(env, callbacks);
  return allocated(env, self->callbacks);
}

static void release_bridge(JNIEnv* env, const bridge* self) {
  if (self->buffer != NULL) (*env)->DeleteGlobalRef(env, self->buffer);
  if (self->callbacks != NULL) (*env)->DeleteGlobalRef(env, self->callbacks);
}

/* The items point into `joined`. The caller frees the array. */
static upsi_item* split_items(JNIEnv* env, const char* joined, jintArray sizes, jsize count) {
  upsi_item* items = calloc((size_t)count + 1, sizeof(upsi_item));
  if (!allocated(env, items)) return NULL;
  for (jsize i = 0; i < count; ++i) {
    jint size = 0;
    (*env)->GetIntArrayRegion(env, sizes, i, 1, &size);
    items[i] = (upsi_item){joined, (size_t)size};
    joined += size;
  }
  return items;
}

static jobject new_terms(JNIEnv* env, const upsi_terms* terms) {
  jbyteArray protocol = new_text(env, terms->protocol);
  jbyteArray item_kind = new_text(env, terms->item_kind);
  return construct(env, "upsi/Terms", "([B[BJZ)V", protocol, item_kind, (jlong)terms->most_items,
                   terms->has_two_servers);
}

static jobjectArray new_texts(JNIEnv* env, const char* const* texts, size_t count) {
  jclass type = failed(env) ? NULL : (*env)->FindClass(env, "[B");
  jobjectArray array = type ? (*env)->NewObjectArray(env, (jsize)count, type, NULL) : NULL;
  for (size_t i = 0; array != NULL && i < count; ++i) {
    jbyteArray text = new_text(env, texts[i]);
    if (text == NULL) return NULL;
    (*env)->SetObjectArrayElement(env, array, (jsize)i, text);
    (*env)->DeleteLocalRef(env, text);
  }
  return array;
}

static jobject new_discovery(JNIEnv* env, const upsi_discovery* discovery) {
  jbyteArray found = new_bytes(env, discovery->found, discovery->count);
  jobject terms = new_terms(env, discovery->terms);
  jobjectArray caveats = new_texts(env, discovery->caveats, discovery->caveat_count);
  return construct(env, "upsi/Discovery", "([BJJJLupsi/Terms;[[B)V", found,
                   (jlong)discovery->evaluated, (jlong)discovery->sent_bytes,
                   (jlong)discovery->received_bytes, terms, caveats);
}

JNIEXPORT jobject JNICALL Java_upsi_Client_nativeDiscover(JNIEnv* env, jclass client,
                                                          jobject server, jobject second_server,
                                                          jbyteArray state_folder,
                                                          jbyteArray protocol, jlong memory_bytes,
                                                          jint threads, jbyteArray joined_items,
                                                          jintArray sizes) {
  (void)client;
  bridge first = {0}, second = {0};
  char *folder_copy = NULL, *protocol_copy = NULL, *joined = NULL;
  const jsize count = (*env)->GetArrayLength(env, sizes);
  const bool is_ready = make_bridge(env, server, &first) &&
                        (second_server == NULL || make_bridge(env, second_server, &second)) &&
                        copy_bytes(env, state_folder, &folder_copy) &&
                        copy_bytes(env, protocol, &protocol_copy) &&
                        copy_bytes(env, joined_items, &joined);
  upsi_item* items = is_ready ? split_items(env, joined, sizes, count) : NULL;

  jobject result = NULL;
  if (items != NULL) {
    const upsi_options options = {.struct_size = sizeof(options),
                                  .server = &first.transport,
                                  .second_server = second_server ? &second.transport : NULL,
                                  .state_folder = folder_copy,
                                  .protocol = protocol_copy,
                                  .memory_bytes = (uint64_t)memory_bytes,
                                  .threads = (size_t)threads};
    upsi_discovery* discovery = NULL;
    upsi_error error;
    if (succeeded(env, upsi_discover(&options, items, (size_t)count, &discovery, &error), &error)) {
      result = new_discovery(env, discovery);
    }
    upsi_discovery_free(discovery);
  }

  free(items);
  free(joined);
  free(protocol_copy);
  free(folder_copy);
  release_bridge(env, &second);
  release_bridge(env, &first);
  return result;
}

JNIEXPORT jobject JNICALL Java_upsi_Client_nativeAskTerms(JNIEnv* env, jclass client,
                                                          jobject server) {
  (void)client;
  bridge first = {0};
  upsi_terms* terms = NULL;
  upsi_error error;
  jobject result = NULL;
  if (make_bridge(env, server, &first) &&
      succeeded(env, upsi_ask_terms(&first.transport, &terms, &error), &error)) {
    result = new_terms(env, terms);
  }
  upsi_terms_free(terms);
  release_bridge(env, &first);
  return result;
}

JNIEXPORT jbyteArray JNICALL Java_upsi_Client_nativeName(JNIEnv* env, jclass client,
                                                         jbyteArray state_folder) {
  (void)client;
  char* folder_copy = NULL;
  char name[UPSI_NAME_SIZE];
  upsi_error error;
  jbyteArray result = NULL;
  if (copy_bytes(env, state_folder, &folder_copy) &&
      succeeded(env, upsi_client_name(folder_copy, name, &error), &error)) {
    result = new_text(env, name);
  }
  free(folder_copy);
  return result;
}
