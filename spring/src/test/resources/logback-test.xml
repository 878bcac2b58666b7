<!-- The tests fail records on purpose, so the log goes to a file. -->
<configuration>
  <appender name="file" class="ch.qos.logback.core.FileAppender">
    <file>target/test.log</file>
    <append>false</append>
    <encoder>
      <pattern>%d{HH:mm:ss.SSS} %level %logger{0}: %msg%n%ex{5}</pattern>
    </encoder>
  </appender>
  <logger name="restante" level="info"/>
  <root level="warn">
    <appender-ref ref="file"/>
  </root>
</configuration>
