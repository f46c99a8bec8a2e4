package upsi;

import java.io.IOException;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;

/** One connection's callbacks, which upsi_jni.c calls. They keep what the app's code throws. */
final class Callbacks {
  private static final int FAILED = -1;

  private final Transport transport;
  private final AtomicReference<Throwable> firstThrown;
  private Connection connection;

  Callbacks(Transport transport, AtomicReference<Throwable> firstThrown) {
    this.transport = transport;
    this.firstThrown = firstThrown;
  }

  int open() {
    try {
      connection = Objects.requireNonNull(transport.open(), "the transport opened null");
      return 0;
    } catch (Throwable thrown) {
      return keep(thrown);
    }
  }

  /** Returns 0 at the end of the stream. */
  int read(byte[] buffer, int size) {
    try {
      int count = connection.input.read(buffer, 0, size);
      if (count == 0 || count > size) {
        throw new IOException("the stream read " + count + " bytes when asked for 1 to " + size);
      }
      return Math.max(count, 0);
    } catch (Throwable thrown) {
      return keep(thrown);
    }
  }

  int write(byte[] buffer, int size) {
    try {
      connection.output.write(buffer, 0, size);
      connection.output.flush();
      return size;
    } catch (Throwable thrown) {
      return keep(thrown);
    }
  }

  int close() {
    try {
      connection.closer.close();
      return 0;
    } catch (IOException ignored) {
      // The outcome is already decided, and the server may have closed its end first.
      return 0;
    } catch (Throwable thrown) {
      return keep(thrown);
    }
  }

  private int keep(Throwable thrown) {
    firstThrown.compareAndSet(null, thrown);
    return FAILED;
  }
}
