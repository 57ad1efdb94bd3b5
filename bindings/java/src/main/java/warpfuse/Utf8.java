package warpfuse;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.file.Path;

/** Strings as the C API has them. */
final class Utf8 {
  private Utf8() {}

  /** The bytes with a NUL after them, or null for null. */
  static byte[] terminated(String string) {
    if (string == null) {
      return null;
    }
    int nul = string.indexOf(0);
    if (nul >= 0) {
      throw new IllegalArgumentException(
          "a string has a NUL after \"" + string.substring(0, nul) + "\"");
    }
    return (string + '\0').getBytes(UTF_8);
  }

  static String decode(byte[] bytes) {
    return new String(bytes, UTF_8);
  }

  /** The contents of a wf_text, which this releases. */
  static byte[] take(long text) {
    try {
      return Capi.wf_text_data(text);
    } finally {
      Capi.delete_wf_text(text);
    }
  }

  /** Refuses a path in any file system but the default one, which is all that the library sees. */
  static String nameOf(Path path) {
    return path.toFile().getPath();
  }
}
