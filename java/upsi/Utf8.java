package upsi;

import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;

/** Text crosses JNI as bytes, since JNI's strings encode NUL and emoji differently from UTF-8. */
final class Utf8 {
  private Utf8() {}

  /** Unlike String.getBytes, this does not turn an unpaired surrogate into a question mark. */
  static byte[] encode(String text, String name) {
    try {
      ByteBuffer encoded = StandardCharsets.UTF_8.newEncoder().encode(CharBuffer.wrap(text));
      byte[] bytes = new byte[encoded.remaining()];
      encoded.get(bytes);
      return bytes;
    } catch (CharacterCodingException e) {
      throw new IllegalArgumentException(name + " has an unpaired surrogate", e);
    }
  }

  /** With a zero byte at the end. */
  static byte[] encodeForC(String text, String name) {
    if (text.isEmpty() || text.indexOf('\0') >= 0) {
      throw new IllegalArgumentException(name + " is empty or has a NUL character");
    }
    return encode(text + '\0', name);
  }

  static String decode(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }
}
