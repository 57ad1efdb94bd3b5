package warpfuse;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static warpfuse.DType.BFLOAT16;
import static warpfuse.DType.FLOAT32;
import static warpfuse.DType.INT32;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Whatever the C API lists, Java has. */
class TablesTest {
  @Test
  void everyOpHasAMethod() {
    Set<String> methods = methodsOf(Value.class, Graph.class);
    List<String> ops = LongStream.range(0, Capi.wf_op_count()).mapToObj(Capi::wf_op_name).toList();
    assertTrue(ops.contains("rms_norm"));
    assertEquals(
        List.of(),
        ops.stream().filter(op -> !methods.contains(plain(op))).toList(),
        "`make format-java` adds unary ops, binary ops and reductions; others go in Value or"
            + " Graph");
  }

  @Test
  void everyTableMethodAppliesItsOwnOp() throws ReflectiveOperationException {
    for (long i = 0; i < Capi.wf_op_count(); i++) {
      String op = Capi.wf_op_name(i);
      int kind = Capi.wf_op_get_kind(i);
      if (kind == Capi.WF_OP_SPECIAL) {
        continue;
      }
      try (Graph byMethod = new Graph();
          Graph byName = new Graph()) {
        DType dtype = op.startsWith("bitwise") ? INT32 : FLOAT32;
        Value a = byMethod.input("a", dtype, 4);
        Value b = byMethod.input("b", dtype, 4);
        Value c = byName.input("a", dtype, 4);
        Value d = byName.input("b", dtype, 4);
        if (kind == Capi.WF_OP_UNARY) {
          byMethod.output("y", invoke(op, a));
          byName.output("y", c.unary(op));
        } else if (kind == Capi.WF_OP_BINARY) {
          byMethod.output("y", invoke(op, a, b));
          byName.output("y", c.binary(op, d));
        } else {
          byMethod.output("y", invoke(op, a, Axes.all()));
          byName.output("y", c.reduce(op, Axes.all()));
        }
        assertEquals(byName.toText(), byMethod.toText(), op);
      }
    }
  }

  @Test
  void everyOptionHasABuilderMethod() {
    for (long i = 0; i < Capi.wf_option_count(); i++) {
      String key = Capi.wf_option_key(i);
      Class<?> builder =
          key.startsWith("schedule.") ? Schedule.Builder.class : Options.Builder.class;
      assertTrue(methodsOf(builder).contains(plain(key.replace("schedule.", ""))), key);
    }
  }

  @Test
  void theLibraryTakesEveryChoiceOfEveryBuilder() throws ReflectiveOperationException {
    int tried = 0;
    for (Method method : Schedule.Builder.class.getDeclaredMethods()) {
      for (Object choice : choicesFor(method)) {
        Schedule schedule = ((Schedule.Builder) method.invoke(Schedule.builder(), choice)).build();
        tried += Options.builder().schedule(schedule).build().asMap().size();
      }
    }
    for (Method method : Options.Builder.class.getDeclaredMethods()) {
      for (Object choice : choicesFor(method)) {
        tried +=
            ((Options.Builder) method.invoke(Options.builder(), choice)).build().asMap().size();
      }
    }
    assertEquals(39, tried);
    Schedule numbers =
        Schedule.builder()
            .threads(32, 2, 1)
            .vector(4)
            .unroll(2)
            .cluster(2)
            .group(2)
            .split(2)
            .tile(96, 128, 64)
            .stages(3)
            .prefetch(-1)
            .cacheInRegisters(true)
            .issuers(1)
            .registers(40, 232)
            .computeGroups(2)
            .blocks(5)
            .build();
    assertEquals(14, Options.builder().schedule(numbers).build().asMap().size());
  }

  @Test
  void everyDTypeHasAConstant() {
    List<String> names =
        IntStream.range(0, 256)
            .mapToObj(Capi::wf_dtype_name)
            .filter(name -> !name.isEmpty())
            .toList();
    assertEquals(names, Arrays.stream(DType.values()).map(Options::spell).toList());
    assertEquals(2, BFLOAT16.byteSize());
  }

  @Test
  void everyErrorCodeHasAConstant() throws IllegalAccessException {
    int count = 0;
    for (var field : CapiConstants.class.getFields()) {
      if (field.getName().startsWith("WF_ERROR_")) {
        assertEquals(field.getName(), "WF_ERROR_" + ErrorCode.of(field.getInt(null)));
        count++;
      }
    }
    assertEquals(ErrorCode.values().length, count);
  }

  @Test
  void swigsClassesAreHidden() {
    for (Class<?> type : List.of(Capi.class, CapiJNI.class, CapiConstants.class)) {
      assertFalse(Modifier.isPublic(type.getModifiers()), type.getName());
    }
  }

  private static Object[] choicesFor(Method method) {
    boolean choice = method.getParameterCount() == 1 && method.getParameterTypes()[0].isEnum();
    return choice ? method.getParameterTypes()[0].getEnumConstants() : new Object[0];
  }

  private static Value invoke(String op, Value x, Object... rest)
      throws ReflectiveOperationException {
    Object[] types = Arrays.stream(rest).map(Object::getClass).toArray();
    for (Method method : Value.class.getMethods()) {
      if (plain(method.getName()).equals(plain(op))
          && Arrays.equals(method.getParameterTypes(), types)) {
        return (Value) method.invoke(x, rest);
      }
    }
    throw new NoSuchMethodException(op);
  }

  private static Set<String> methodsOf(Class<?>... types) {
    return Stream.of(types)
        .flatMap(type -> Stream.of(type.getMethods()))
        .map(method -> plain(method.getName()))
        .collect(Collectors.toSet());
  }

  private static String plain(String name) {
    return name.replaceAll("[_.]", "").toLowerCase(Locale.ROOT);
  }
}
