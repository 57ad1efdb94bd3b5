package warpfuse;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Locale;

/** Loads the libraries that the jar holds. */
final class NativeLibraries {
  // The loader then satisfies the second with the first, whatever else is on its path.
  private static final List<String> NAMES = List.of("libwarpfuse.so.0", "libwarpfuse_jni.so");

  private NativeLibraries() {}

  static void load() {
    String system = System.getProperty("os.name").toLowerCase(Locale.ROOT);
    String platform = system + "-" + System.getProperty("os.arch").replace("amd64", "x86_64");
    if (NativeLibraries.class.getResource(platform + "/" + NAMES.get(0)) == null) {
      throw new UnsatisfiedLinkError("this warpfuse jar has no libraries for " + platform);
    }
    Path parent =
        Path.of(System.getProperty("warpfuse.tmpdir", System.getProperty("java.io.tmpdir")));
    try {
      loadThrough(parent.toAbsolutePath(), platform);
    } catch (IOException | UnsatisfiedLinkError cause) {
      var error =
          new UnsatisfiedLinkError(
              "cannot load warpfuse's libraries by way of %s (%s); -Dwarpfuse.tmpdir names another folder, which must allow writing and executing"
                  .formatted(parent, cause));
      error.initCause(cause);
      throw error;
    }
  }

  // The folder is new and closed to other users, so none can swap a file before it is loaded. A
  // loaded library needs no file, so nothing is left behind even if the process is killed.
  private static void loadThrough(Path parent, String platform) throws IOException {
    var ownerOnly =
        PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------"));
    Path folder = Files.createTempDirectory(parent, "warpfuse", ownerOnly);
    try {
      for (String name : NAMES) {
        try (InputStream contents =
            NativeLibraries.class.getResourceAsStream(platform + "/" + name)) {
          Files.copy(contents, folder.resolve(name));
        }
        System.load(folder.resolve(name).toString());
      }
    } finally {
      // NFS cannot remove a file that is in use, which is no reason to fail.
      NAMES.forEach(name -> folder.resolve(name).toFile().delete());
      folder.toFile().delete();
    }
  }
}
