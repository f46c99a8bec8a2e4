import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.security.GeneralSecurityException;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import upsi.Client;
import upsi.Discovery;

/**
 * A messenger's contact sync. The first discovery, new contacts and the server's updates are all
 * the same call, and the state folder makes the later ones cheap.
 *
 * <p>The program syncs at its start and after each line of input, as an app would when its address
 * book changes and once a day. The address book has one number on each line, in E.164.
 */
public final class ContactSync {
  private final Client client;
  private Set<String> registered = Collections.emptySet();

  private ContactSync(Client client) {
    this.client = client;
  }

  /** After a failure the last result stays, and the next sync catches up. */
  private void sync(List<String> addressBook) throws IOException {
    Discovery discovery = client.discover(addressBook);
    Set<String> found = new LinkedHashSet<>();
    for (int i = 0; i < addressBook.size(); i++) {
      if (discovery.isFound(i)) {
        found.add(addressBook.get(i));
      }
    }
    printMissing("added", found, registered);
    printMissing("removed", registered, found);
    registered = found;
    System.out.println("synced: " + discovery.evaluated + " new contacts, "
        + discovery.receivedBytes + " bytes received");
  }

  private static void printMissing(String label, Set<String> numbers, Set<String> from) {
    for (String number : numbers) {
      if (!from.contains(number)) {
        System.out.println(label + " " + number);
      }
    }
  }

  public static void main(String[] args) throws GeneralSecurityException, IOException {
    if (args.length != 5 || !args[1].matches("[0-9]{1,5}")) {
      System.err.println("usage: ContactSync HOST PORT CA_FILE STATE_FOLDER ADDRESS_BOOK");
      System.exit(2);
    }
    TlsTransport server;
    try (InputStream authorities = new FileInputStream(args[2])) {
      server = new TlsTransport(args[0], Integer.parseInt(args[1]), authorities);
    }
    ContactSync contacts = new ContactSync(new Client(server).stateFolder(new File(args[3])));
    BufferedReader input =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    do {
      try {
        contacts.sync(Files.readAllLines(Paths.get(args[4])));
      } catch (IOException e) {
        System.out.println("failed: " + e);
      }
    } while (input.readLine() != null);
  }
}
