package warpfuse;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static warpfuse.Fixtures.SIM;
import static warpfuse.Fixtures.assertFails;
import static warpfuse.Fixtures.direct;
import static warpfuse.Fixtures.read;
import static warpfuse.Fixtures.upload;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.ReadOnlyBufferException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class DeviceTest {
  @Test
  void aDeviceIsOneObject() {
    assertSame(SIM, Device.open("sim"));
    assertEquals("sm_90a", SIM.target());
    assertTrue(SIM.description().contains("simulator"));
    assertFails(ErrorCode.ARGUMENT, () -> Device.open("tpu"));
    assertFails(ErrorCode.UNAVAILABLE, () -> Device.open("cuda:999"));
    assertTrue(Warpfuse.version().matches("\\d+\\.\\d+\\.\\d+"));
  }

  @Test
  void theCountOfCpuThreadsIsSetAndRestored() {
    int usual = Warpfuse.cpuThreads();
    Warpfuse.setCpuThreads(77);
    assertFails(ErrorCode.ARGUMENT, () -> Warpfuse.setCpuThreads(-1));
    assertEquals(77, Warpfuse.cpuThreads());
    Warpfuse.setCpuThreads(0);
    assertEquals(usual, Warpfuse.cpuThreads());
  }

  @Test
  void copiesMoveWhatRemainsAndAdvanceThePosition() {
    try (DeviceBuffer buffer = upload(0, 0, 0, 0);
        DeviceStream stream = SIM.createStream()) {
      ByteBuffer source = direct(1, 2, 3, 4).position(4).limit(12).asReadOnlyBuffer();
      buffer.write(stream, 8, source);
      assertEquals(12, source.position());
      assertArrayEquals(new float[] {0, 0, 2, 3}, read(buffer));

      FloatBuffer destination = direct(9, 9, 9).asFloatBuffer().position(1).limit(2);
      buffer.read(stream, 12, destination);
      assertEquals(2, destination.position());
      assertEquals(FloatBuffer.wrap(new float[] {9, 3, 9}), destination.clear());
    }
  }

  @Test
  void anArrayLargerThanTheRelayArrivesWhole() {
    int[] values = IntStream.range(0, 700_001).toArray();
    try (DeviceBuffer buffer = SIM.allocate(4L * values.length)) {
      buffer.write(IntBuffer.wrap(values));
      IntBuffer direct =
          ByteBuffer.allocateDirect(4 * values.length).order(ByteOrder.nativeOrder()).asIntBuffer();
      buffer.read(direct);
      assertEquals(IntBuffer.wrap(values), direct.flip());
      int[] back = new int[values.length];
      buffer.read(IntBuffer.wrap(back));
      assertArrayEquals(values, back);
    }
  }

  @Test
  void copiesThatDoNotFitAreRefused() {
    try (DeviceBuffer buffer = upload(1, 2)) {
      FloatBuffer three = FloatBuffer.allocate(3);
      DeviceStream stream = SIM.defaultStream();
      assertThrows(IndexOutOfBoundsException.class, () -> buffer.write(three));
      assertThrows(IndexOutOfBoundsException.class, () -> buffer.read(three));
      assertThrows(IndexOutOfBoundsException.class, () -> buffer.write(stream, -4, direct(1)));
      assertThrows(
          IndexOutOfBoundsException.class, () -> buffer.write(stream, Long.MAX_VALUE, direct(1)));
      assertThrows(ReadOnlyBufferException.class, () -> buffer.read(direct(1).asReadOnlyBuffer()));
      assertEquals(0, three.position());
      assertArrayEquals(new float[] {1, 2}, read(buffer));
    }
    assertThrows(IllegalArgumentException.class, () -> SIM.allocate(-1));
    assertFails(ErrorCode.OUT_OF_MEMORY, () -> SIM.allocate(1L << 62));
  }

  @Test
  void aTimerMeasuresFromStartToStop() throws InterruptedException {
    try (DeviceTimer timer = SIM.createTimer();
        DeviceStream stream = DeviceStream.unsafeOfAddress(SIM, 0)) {
      assertFails(ErrorCode.ARGUMENT, timer::elapsed);
      timer.start(stream);
      Thread.sleep(5);
      timer.stop(stream);
      stream.synchronize();
      stream.poll();
      assertTrue(timer.elapsed().toMillis() >= 5 && timer.elapsed().toSeconds() < 5);
    }
  }
}
