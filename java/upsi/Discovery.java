package upsi;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** The result of a discovery. It is immutable. */
public final class Discovery {
  /** The distinct items that were new, and so count against the client's query limit. */
  public final long evaluated;
  /** The bytes written to the streams of all servers. */
  public final long sentBytes;
  /** The bytes read from the streams of all servers. */
  public final long receivedBytes;
  /** The first server's terms. */
  public final Terms terms;
  /** Sentences on the limits of the protocol's security. */
  public final List<String> caveats;

  private final byte[] found;

  Discovery(byte[] found, long evaluated, long sentBytes, long receivedBytes, Terms terms,
      byte[][] caveats) {
    this.found = found;
    this.evaluated = evaluated;
    this.sentBytes = sentBytes;
    this.receivedBytes = receivedBytes;
    this.terms = terms;
    List<String> sentences = new ArrayList<>();
    for (byte[] caveat : caveats) {
      sentences.add(Utf8.decode(caveat));
    }
    this.caveats = Collections.unmodifiableList(sentences);
  }

  /**
   * Whether the server's set holds the item at this index of the list that was passed. A true is
   * wrong with the false-positive rate of the server's filter.
   */
  public boolean isFound(int index) {
    return found[index] != 0;
  }
}
