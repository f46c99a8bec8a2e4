import java.io.File;
import java.io.FilterInputStream;
import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import upsi.Client;
import upsi.Connection;
import upsi.Discovery;
import upsi.Terms;
import upsi.Transport;
import upsi.UpsiException;
import upsi.UpsiException.Status;

/** Run by tests/cli/test_library.py, with a check's name and the ports of that file's servers. */
public final class BindingChecks {
  private static final String EMOJI = "\uD83D\uDE00";
  private static final List<String> ITEMS = Arrays.asList("+493023120001", "+12025550100");

  private static int onlyServer;
  private static int firstServer;
  private static int secondServer;

  /**
   * Counts its use, and can throw from one callback. Without a failure it ends the stream there.
   */
  private static final class TestTransport implements Transport {
    final int port;
    final Thread caller = Thread.currentThread();
    int mostBytesInARead = Integer.MAX_VALUE;
    int failingCall = -1;
    Throwable failure;
    RuntimeException failureOfClose;
    int calls;
    int openConnections;
    long sent;
    long received;
    boolean wasUsedByAHelper;

    TestTransport(int port) {
      this.port = port;
    }

    private boolean goesOn() throws IOException {
      wasUsedByAHelper |= Thread.currentThread() != caller;
      if (calls++ != failingCall) {
        return true;
      }
      if (failure instanceof IOException) {
        throw(IOException) failure;
      }
      if (failure instanceof Error) {
        throw(Error) failure;
      }
      if (failure != null) {
        throw(RuntimeException) failure;
      }
      return false;
    }

    @Override
    public Connection open() throws IOException {
      goesOn();
      Socket socket = new Socket(InetAddress.getByName("127.0.0.1"), port);
      socket.setTcpNoDelay(true);
      openConnections++;
      InputStream input = new FilterInputStream(socket.getInputStream()) {
        @Override
        public int read(byte[] bytes, int offset, int size) throws IOException {
          int count = goesOn() ? in.read(bytes, offset, Math.min(size, mostBytesInARead)) : -1;
          received += count;
          return count;
        }
      };
      OutputStream output = new FilterOutputStream(socket.getOutputStream()) {
        @Override
        public void write(byte[] bytes, int offset, int size) throws IOException {
          goesOn();
          out.write(bytes, offset, size);
          sent += size;
        }
      };
      return new Connection(input, output, () -> {
        openConnections--;
        socket.close();
        if (failureOfClose != null) {
          throw failureOfClose;
        }
        throw new IOException("the library ignores this");
      });
    }
  }

  private static Client client() {
    return new Client(new TestTransport(onlyServer));
  }

  private static void expect(Object actual, Object expected) {
    if (!expected.equals(actual)) {
      throw new AssertionError("expected " + expected + ", and got " + actual);
    }
  }

  private static void expectFound(Discovery discovery, boolean... found) {
    for (int i = 0; i < found.length; i++) {
      expect(discovery.isFound(i), found[i]);
    }
  }

  private static Throwable thrownBy(Callable<?> call) {
    try {
      call.call();
    } catch (Throwable thrown) {
      return thrown;
    }
    throw new AssertionError("nothing was thrown");
  }

  private static void expectStatus(Status status, Callable<?> call) {
    expect(((UpsiException) thrownBy(call)).status, status);
  }

  private static void expectIllegal(Callable<?> call) {
    expect(thrownBy(call).getClass(), IllegalArgumentException.class);
  }

  private static void text() throws IOException {
    Client client = client().stateFolder(new File("state-" + EMOJI));
    expectFound(client.discover(Arrays.asList(EMOJI, "zo\u00eb", "zo\u00eb\0", "")), true, true,
        false, false);
    byte[] emoji = {(byte) 0xf0, (byte) 0x9f, (byte) 0x98, (byte) 0x80};
    Discovery again = client.discoverBytes(Arrays.asList(new byte[0], emoji));
    expectFound(again, false, true);
    expect(again.evaluated, 0L);
    // The server's set holds "?", which String.getBytes would make of this.
    expectIllegal(() -> client.discover(Arrays.asList("\uD83D")));
    String message = thrownBy(client().stateFolder(new File("absent/" + EMOJI))::name).getMessage();
    expect(message.contains("absent/" + EMOJI), true);
  }

  private static void terms() throws IOException {
    Terms terms = client().askTerms();
    expect(terms.itemKind, "text");
    expect(terms.mostItems, 8L);
    expect(terms.hasTwoServers, false);
    Client other = new Client(new TestTransport(firstServer));
    expect(other.askTerms().hasTwoServers, true);
    expectStatus(Status.UNSAFE_PROTOCOL, () -> other.protocol(terms.protocol).discover(ITEMS));

    TestTransport transport = new TestTransport(onlyServer);
    transport.mostBytesInARead = 7;
    Client client = new Client(transport).protocol(terms.protocol).stateFolder(new File("state"));
    String name = client.name();
    Discovery discovery = client.discover(ITEMS);
    expectFound(discovery, true, false);
    expect(discovery.terms.protocol, terms.protocol);
    expect(discovery.sentBytes, transport.sent);
    expect(discovery.receivedBytes, transport.received);
    expect(discovery.caveats.isEmpty(), false);
    expect(name.matches("[0-9a-f]{32}"), true);
    expect(client.name(), name);
  }

  private static void arguments() throws IOException {
    expect(client().discover(Collections.emptyList()).evaluated, 0L);
    expectIllegal(() -> client().stateFolder(new File("a\0b")));
    expectIllegal(() -> client().threads(Client.MOST_THREADS + 1));
    expectIllegal(() -> client().discoverBytes(Collections.nCopies(2048, new byte[1 << 20])));
    expect(thrownBy(client()::name).getClass(), IllegalStateException.class);
    expect(thrownBy(() -> client().discover(Arrays.asList("a", null))).getClass(),
        NullPointerException.class);
    expect(thrownBy(new Client(() -> null)::askTerms).getClass(), NullPointerException.class);
    expectStatus(Status.UNSAFE_PROTOCOL, () -> client().memoryBytes(1).discover(ITEMS));
    expectStatus(
        Status.TOO_MANY_ITEMS, () -> client().discover(Arrays.asList("123456789".split(""))));
  }

  /** Fails each callback of the second server in turn, since a helper thread makes some of them. */
  private static void exceptions() throws IOException {
    TestTransport whole = new TestTransport(secondServer);
    TestTransport first = new TestTransport(firstServer);
    expectFound(new Client(first).secondServer(whole).discover(ITEMS), true, false);
    expect(whole.wasUsedByAHelper, true);

    Throwable[] failures = {
        new SocketTimeoutException(), new IllegalStateException(), new OutOfMemoryError()};
    for (int call = 0; call < whole.calls; call++) {
      TestTransport second = new TestTransport(secondServer);
      second.failingCall = call;
      second.failure = failures[call % failures.length];
      expect(
          thrownBy(() -> new Client(first).secondServer(second).discover(ITEMS)), second.failure);
      expect(first.openConnections + second.openConnections, 0);
    }

    TestTransport cut = new TestTransport(onlyServer);
    cut.failingCall = 2;
    expectStatus(Status.TRANSPORT_FAILED, new Client(cut)::askTerms);
    cut.failureOfClose = new IllegalStateException();
    expect(thrownBy(new Client(cut)::askTerms), cut.failureOfClose);
  }

  private static void threads() throws Exception {
    Client client = new Client(() -> new TestTransport(firstServer).open())
                        .secondServer(() -> new TestTransport(secondServer).open())
                        .threads(2);
    ExecutorService pool = Executors.newFixedThreadPool(4);
    List<Future<Discovery>> results = new ArrayList<>();
    for (int i = 0; i < 8; i++) {
      List<String> items = i % 2 == 0 ? ITEMS : Arrays.asList(ITEMS.get(1), ITEMS.get(0));
      results.add(pool.submit(() -> client.discover(items)));
    }
    pool.shutdown();
    for (int i = 0; i < 8; i++) {
      expectFound(results.get(i).get(), i % 2 == 0, i % 2 != 0);
    }
  }

  public static void main(String[] args) throws ReflectiveOperationException {
    onlyServer = Integer.parseInt(args[1]);
    firstServer = Integer.parseInt(args[2]);
    secondServer = Integer.parseInt(args[3]);
    BindingChecks.class.getDeclaredMethod(args[0]).invoke(null);
    System.out.println("passed");
  }
}
