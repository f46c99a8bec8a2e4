package upsi;

import java.io.IOException;

/**
 * Opens a stream of bytes to the port of {@code upsi serve}. The library neither encrypts the
 * stream nor authenticates the server, so use TLS and check the host name, unless the link is
 * private. The library has no time-out: the streams must have their own.
 */
public interface Transport {
  /** Runs at most once in a call, on the calling thread. The library closes the connection. */
  Connection open() throws IOException;
}
