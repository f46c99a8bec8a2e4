package upsi;

import java.io.IOException;

/** A failure or a refusal. What a transport or its streams throw is passed on in place of this. */
public final class UpsiException extends IOException {
  private static final long serialVersionUID = 1;

  /** The statuses that upsi.h explains, without their prefix. */
  public enum Status {
    INVALID_ARGUMENT,
    UNUSABLE,
    FOLDER_IN_USE,
    TRANSPORT_FAILED,
    PROTOCOL_FAILED,
    SYSTEM_FAILED,
    SERVER_BUSY,
    TOO_MANY_ITEMS,
    NOT_ADMITTED,
    OVER_QUOTA,
    BARRED,
    STALE_STATE,
    UNSAFE_PROTOCOL,
    /** A status of a later libupsi. */
    UNKNOWN;

    static Status named(String name) {
      for (Status status : values()) {
        if (name.equals("UPSI_" + status.name())) {
          return status;
        }
      }
      return UNKNOWN;
    }
  }

  public final Status status;

  UpsiException(byte[] statusName, byte[] message) {
    super(Utf8.decode(message));
    this.status = Status.named(Utf8.decode(statusName));
  }
}
