package upsi;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Socket;
import java.util.Objects;

/**
 * An open connection to a server. With two servers, the library may use the streams from a thread
 * of its own, but never from two threads at once. It flushes after each write.
 */
public final class Connection {
  final InputStream input;
  final OutputStream output;
  final Closeable closer;

  /** At the end, the library closes only {@code closer}. */
  public Connection(InputStream input, OutputStream output, Closeable closer) {
    this.input = Objects.requireNonNull(input, "input");
    this.output = Objects.requireNonNull(output, "output");
    this.closer = Objects.requireNonNull(closer, "closer");
  }

  /** Takes over a connected socket, such as an {@code SSLSocket}. */
  public Connection(Socket socket) throws IOException {
    this(socket.getInputStream(), socket.getOutputStream(), socket);
  }
}
