JAVA_BUILD := $(abspath $(BUILD))/java
JAVA_LIBRARY := $(abspath $(BUILD))/capi
JAVA_JAR := $(JAVA_BUILD)/warpfuse.jar
JAVA_PROGRAMS := $(wildcard bindings/java/programs/*.java examples/java/src/main/java/*.java)
JAVA_FILES = $(shell find bindings/java/src -name '*.java') $(JAVA_PROGRAMS)
JAVA_LAUNCHERS := same_bits_java launch_benchmark_java prepare_java serve_java
JAVA_OPS := bindings/java/src/main/java/warpfuse/TableOps.java
JAVA_FORMATTER := $(JAVA_BUILD)/google-java-format-1.28.0-all-deps.jar
MAVEN := mvn --batch-mode --quiet -f bindings/java/pom.xml -Dwarpfuse.target=$(JAVA_BUILD)/maven \
  -Dwarpfuse.library=$(JAVA_LIBRARY)

.PHONY: java-tools same-bits-java test-java test-long-java test-install-java lint-java format-java \
  bundle-java

java-tools:
	@scripts/install-java

$(JAVA_JAR): $(JAVA_LIBRARY)/libwarpfuse.so.0 bindings/java/pom.xml scripts/build-java-native \
    $(shell find bindings/java/src/main bindings/java/native bindings/swig capi/include) | java-tools
	$(MAVEN) package -Dmaven.test.skip
	cp $(JAVA_BUILD)/maven/warpfuse-*.jar $@

$(JAVA_BUILD)/programs.jar: $(JAVA_JAR) $(JAVA_PROGRAMS)
	rm -rf $(JAVA_BUILD)/programs
	javac --release 17 -Xlint:all -Werror -cp $< -d $(JAVA_BUILD)/programs $(JAVA_PROGRAMS)
	jar --create --file $@ -C $(JAVA_BUILD)/programs .

same-bits-java: $(JAVA_BUILD)/programs.jar
	@for name in $(JAVA_LAUNCHERS); do \
	  install -D bindings/java/programs/launcher $(BUILD)/languages/$$name; done

test-java: same-bits-java
	$(MAVEN) test
	$(BUILD)/languages/prepare_java sim $(JAVA_BUILD)/norm.wf 12 64
	WARPFUSE_NVRTC=/nonexistent $(BUILD)/languages/serve_java sim $(JAVA_BUILD)/norm.wf 12 8 20

test-long-java: same-bits-java
	$(MAVEN) test -Dwarpfuse.repeats=5 -Dwarpfuse.jvm=-Xcheck:jni

test-install-java: $(JAVA_JAR)
	scripts/test-install-java $<

$(JAVA_FORMATTER): | java-tools
	$(MAVEN) org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy -DoutputDirectory=$(@D) \
	  -Dartifact=com.google.googlejavaformat:google-java-format:1.28.0:jar:all-deps

java_ops = $(PYTHON) scripts/generate-java-ops.py $(JAVA_LIBRARY)/libwarpfuse.so.0 \
  >$(JAVA_BUILD)/TableOps.java && java -jar $(JAVA_FORMATTER) --replace $(JAVA_BUILD)/TableOps.java

lint-java: $(JAVA_FORMATTER) $(JAVA_BUILD)/programs.jar
	@scripts/install-python-packages $(VENV) lint
	@echo google-java-format; java -jar $< --dry-run --set-exit-if-changed $(JAVA_FILES)
	$(java_ops) && diff $(JAVA_OPS) $(JAVA_BUILD)/TableOps.java
	jdk=$$(dirname $$(realpath $$(command -v javac)))/..; \
	  $(VENV)/bin/clang-tidy --quiet bindings/java/native/convert.h -- -xc++ -std=c++20 \
	  -Icapi/include -isystem $$jdk/include -isystem $$jdk/include/linux
	$(MAVEN) compile javadoc:javadoc

# The generated ops follow the library, if one is built.
format-java: $(JAVA_FORMATTER)
	$(if $(wildcard $(JAVA_LIBRARY)/libwarpfuse.so.0),\
	  $(java_ops) && cp $(JAVA_BUILD)/TableOps.java $(JAVA_OPS))
	@echo google-java-format; java -jar $< --replace $(JAVA_FILES)

# The launchers unpack the JRE, which would otherwise take most of the bundle's room.
bundle-java: $(JAVA_BUILD)/programs.jar
	rm -rf $(JAVA_BUILD)/jre
	jlink --add-modules java.base --strip-debug --no-header-files --no-man-pages \
	  --output $(JAVA_BUILD)/jre
	install -D -m 644 -t bundle/java $(JAVA_JAR) $<
	tar -czf bundle/java/jre.tar.gz --dereference -C $(JAVA_BUILD) jre
	for name in $(JAVA_LAUNCHERS); do install -D bindings/java/programs/launcher bundle/bin/$$name; done
