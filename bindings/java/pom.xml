<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>warpfuse</groupId>
  <artifactId>warpfuse</artifactId>
  <version>0.1.0</version>
  <name>warpfuse</name>
  <description>Fused GPU kernels on your own buffers</description>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <!-- The folder of a built libwarpfuse. If it is empty, the library is built with CMake. -->
    <warpfuse.library/>
    <!-- More options for the tests' JVM. -->
    <warpfuse.jvm/>
    <warpfuse.target>${project.basedir}/target</warpfuse.target>
    <warpfuse.native>${project.build.directory}/native</warpfuse.native>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.14.2</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${warpfuse.target}</directory>
    <resources>
      <resource>
        <directory>${warpfuse.native}/resources</directory>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <version>3.5.0</version>
        <executions>
          <execution>
            <id>native</id>
            <phase>generate-sources</phase>
            <goals>
              <goal>exec</goal>
            </goals>
            <configuration>
              <executable>${project.basedir}/../../scripts/build-java-native</executable>
              <arguments>
                <argument>${warpfuse.native}</argument>
                <argument>${java.home}</argument>
                <argument>${warpfuse.library}</argument>
              </arguments>
              <sourceRoot>${warpfuse.native}/java</sourceRoot>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <arg>-Werror</arg>
          </compilerArgs>
          <useModulePath>false</useModulePath>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.2</version>
        <configuration>
          <useModulePath>false</useModulePath>
          <!-- A heap of fixed size makes any growth native. Without the optimising compiler, no
               escape analysis hides an allocation. -->
          <argLine>-Xms96m -Xmx96m -XX:+AlwaysPreTouch -XX:TieredStopAtLevel=1
            ${warpfuse.jvm}</argLine>
          <!-- The tests neither read nor fill the user's disk cache. -->
          <environmentVariables>
            <WARPFUSE_CACHE_SIZE>0</WARPFUSE_CACHE_SIZE>
          </environmentVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
      </plugin>
      <plugin>
        <artifactId>maven-install-plugin</artifactId>
        <version>3.1.3</version>
      </plugin>
      <plugin>
        <artifactId>maven-javadoc-plugin</artifactId>
        <version>3.11.2</version>
        <configuration>
          <doclint>all,-missing</doclint>
          <failOnWarnings>true</failOnWarnings>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
