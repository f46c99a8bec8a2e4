package upsi;

/** What a server says of itself. */
public final class Terms {
  /** All parts and parameters, on one line, in the form that {@link Client#protocol} takes. */
  public final String protocol;
  /** How the server read its items: "text", "exact" or "phone". Give yours the same form. */
  public final String itemKind;
  /** The most items in one discovery. */
  public final long mostItems;
  /** Whether a discovery needs {@link Client#secondServer}. */
  public final boolean hasTwoServers;

  Terms(byte[] protocol, byte[] itemKind, long mostItems, boolean hasTwoServers) {
    this.protocol = Utf8.decode(protocol);
    this.itemKind = Utf8.decode(itemKind);
    // The C value is unsigned.
    this.mostItems = mostItems < 0 ? Long.MAX_VALUE : mostItems;
    this.hasTwoServers = hasTwoServers;
  }
}
