<configuration>
  <!-- log.rs reads this pattern. -->
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder>
      <pattern>@%d{"yyyy-MM-dd'T'HH:mm:ss.SSSXXX"} %level %logger{0} %msg%n%ex{6}</pattern>
    </encoder>
  </appender>
  <!-- It repeats every error of the parser. -->
  <logger name="com.alibaba.otter.canal.common.alarm" level="OFF"/>
  <root level="WARN">
    <appender-ref ref="console"/>
  </root>
</configuration>
