package upsi;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;

/**
 * The client of {@code upsi serve}. upsi.h states what each option and call means, and what holds
 * after a failure. Nothing here has been audited.
 *
 * <p>A client holds only its options, so there is nothing to close. Set them first; after that any
 * threads may call it at once. Calls block. To cancel one, close its socket.
 *
 * <p>A call throws {@link UpsiException}, or the very exception that a transport or its streams
 * threw. Only an IOException from closing a connection is ignored.
 */
public final class Client {
  /** UPSI_MOST_THREADS. */
  public static final int MOST_THREADS = 256;

  static {
    System.loadLibrary("upsi_jni");
  }

  private final Transport server;
  private Transport secondServer;
  private byte[] stateFolder;
  private byte[] protocol;
  private long memoryBytes;
  private int threads;

  public Client(Transport server) {
    this.server = Objects.requireNonNull(server, "server");
  }

  /** For a lookup with two servers. */
  public Client secondServer(Transport secondServer) {
    this.secondServer = Objects.requireNonNull(secondServer, "secondServer");
    return this;
  }

  /** A folder for this server alone, whose parent exists. Exclude it from backups. */
  public Client stateFolder(File folder) {
    stateFolder = Utf8.encodeForC(folder.getPath(), "the state folder");
    return this;
  }

  /** The only protocol that the client takes, as {@link Terms#protocol} gives it. */
  public Client protocol(String protocol) {
    this.protocol = Utf8.encodeForC(protocol, "the protocol");
    return this;
  }

  /** The client refuses a protocol that is expected to need more. The default is 4 GiB. */
  public Client memoryBytes(long memoryBytes) {
    if (memoryBytes < 1) {
      throw new IllegalArgumentException("memoryBytes must be positive");
    }
    this.memoryBytes = memoryBytes;
    return this;
  }

  /** The threads that compute. The default is 1. */
  public Client threads(int threads) {
    if (threads < 1 || threads > MOST_THREADS) {
      throw new IllegalArgumentException("threads must be from 1 to " + MOST_THREADS);
    }
    this.threads = threads;
    return this;
  }

  /**
   * Finds out which of the items the server's set holds. They are compared as UTF-8, byte for byte.
   * Pass all items in every call, and not only the new ones.
   *
   * @throws IllegalArgumentException if an item has an unpaired surrogate
   */
  public Discovery discover(List<String> items) throws IOException {
    List<byte[]> encoded = new ArrayList<>();
    for (String item : items) {
      encoded.add(Utf8.encode(item, "item " + encoded.size()));
    }
    return discoverBytes(encoded);
  }

  /** The same for items that are bytes, of less than 2 GiB in all. */
  public Discovery discoverBytes(List<byte[]> items) throws IOException {
    byte[][] array = items.toArray(new byte[0][]);
    int[] sizes = new int[array.length];
    long total = 0;
    for (int i = 0; i < array.length; i++) {
      sizes[i] = array[i].length;
      total += sizes[i];
    }
    if (total > Integer.MAX_VALUE) {
      throw new IllegalArgumentException("the items have 2 GiB or more");
    }
    ByteBuffer joined = ByteBuffer.allocate((int) total);
    for (byte[] item : array) {
      joined.put(item);
    }
    return call(thrown -> {
      Callbacks first = new Callbacks(server, thrown);
      Callbacks second = secondServer == null ? null : new Callbacks(secondServer, thrown);
      return nativeDiscover(
          first, second, stateFolder, protocol, memoryBytes, threads, joined.array(), sizes);
    });
  }

  /** Asks the first server for its terms, and tells it nothing about the client. */
  public Terms askTerms() throws IOException {
    return call(thrown -> nativeAskTerms(new Callbacks(server, thrown)));
  }

  /**
   * The name by which the server knows this client: 32 hexadecimal digits, which are not secret.
   *
   * @throws IllegalStateException if the client has no state folder
   */
  public String name() throws UpsiException {
    if (stateFolder == null) {
      throw new IllegalStateException("a client without a state folder has no name");
    }
    return Utf8.decode(nativeName(stateFolder));
  }

  private interface NativeCall<T> {
    T run(AtomicReference<Throwable> firstThrown) throws UpsiException;
  }

  private static <T> T call(NativeCall<T> call) throws IOException {
    AtomicReference<Throwable> firstThrown = new AtomicReference<>();
    try {
      T result = call.run(firstThrown);
      if (firstThrown.get() == null) {
        return result;
      }
    } catch (UpsiException failure) {
      // A refusal says more than the broken connection that may come with it.
      Throwable thrown = firstThrown.get();
      boolean hasOtherCause = failure.status != UpsiException.Status.TRANSPORT_FAILED;
      if (thrown == null || (hasOtherCause && thrown instanceof IOException)) {
        throw failure;
      }
    }
    throw Client.<IOException>unchanged(firstThrown.get());
  }

  /** Kotlin's streams can throw any checked exception, so the type is not checked here either. */
  @SuppressWarnings("unchecked")
  private static <E extends Throwable> E unchanged(Throwable thrown) throws E {
    throw(E) thrown;
  }

  private static native Discovery nativeDiscover(Callbacks server, Callbacks secondServer,
      byte[] stateFolder, byte[] protocol, long memoryBytes, int threads, byte[] joinedItems,
      int[] sizes) throws UpsiException;

  private static native Terms nativeAskTerms(Callbacks server) throws UpsiException;

  private static native byte[] nativeName(byte[] stateFolder) throws UpsiException;
}
