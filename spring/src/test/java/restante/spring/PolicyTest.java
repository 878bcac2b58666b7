package restante.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import jakarta.validation.ConstraintViolationException;
import java.io.IOException;
import java.io.InputStream;
import java.net.ConnectException;
import java.net.URL;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.context.properties.source.MapConfigurationPropertySource;
import org.springframework.messaging.converter.MessageConversionException;

class PolicyTest {
    private static final RuntimeException FAILURE = new IllegalStateException();

    private static RestanteProperties properties(Map<String, String> given) {
        return new Binder(new MapConfigurationPropertySource(given)).bindOrCreate("restante", RestanteProperties.class);
    }

    private static List<Long> waits(Map<String, String> given, Exception failure) {
        Policy policy = new Policy(properties(given));
        return IntStream.range(1, 100).mapToObj(nth -> policy.afterFailure(nth, failure))
                .flatMap(Optional::stream).map(Duration::toSeconds).toList();
    }

    @Test
    void waitsDoubleUpToTheLongest() {
        assertThat(waits(Map.of(), FAILURE)).containsExactly(1L, 2L, 4L);
        assertThat(waits(Map.of("restante.retry.retries", "80"), FAILURE))
                .hasSize(80).startsWith(1L, 2L, 4L, 8L, 10L).endsWith(10L);
        assertThat(waits(Map.of("restante.retry.delay", "1m"), FAILURE)).containsExactly(60L, 60L, 60L);
    }

    @Test
    void errorsThatCannotPassAreNotTriedAgainAtAnyDepth() {
        Map<String, String> given = Map.of("restante.retry.permanent", "java.lang.IllegalArgumentException");
        assertThat(List.of(new PermanentException("No"), new NumberFormatException(),
                new MessageConversionException("No"), new ConstraintViolationException(Set.of())))
                .allSatisfy(cause -> assertThat(waits(given, new RuntimeException(cause))).isEmpty());
    }

    @Test
    void onlyADeclaredOutageIsOne() {
        Policy policy = new Policy(properties(Map.of()));
        assertThat(policy.isOutage(new ConnectException())).isFalse();
        assertThat(policy.isOutage(new RuntimeException(new UnavailableException("Away")))).isTrue();
        assertThat(policy.afterOutage(200, Duration.ofMinutes(14))).contains(Duration.ofSeconds(10));
        assertThat(policy.afterOutage(200, Duration.ofMinutes(15))).isEmpty();
    }

    @Test
    void aCircleOfCausesEnds() {
        Exception inner = new Exception();
        Exception outer = new Exception(inner);
        inner.initCause(outer);
        assertThat(Causes.of(outer)).containsExactly(outer, inner);
    }

    @ParameterizedTest
    @ValueSource(strings = {"dead-letter-topic={topic}", "dead-letter-topic={group}-dlt", "retry.retries=-1",
        "retry.permanent=com.shop.Missing", "outage.exceptions=java.lang.String", "receipts.topic=a b"})
    void aWrongPropertyStopsTheStart(String property) {
        String[] parts = property.split("=");
        assertThatThrownBy(() -> properties(Map.of("restante." + parts[0], parts[1])))
                .hasStackTraceContaining("restante." + parts[0]);
    }

    @Test
    void thePropertiesAreDescribedForTheIde() throws IOException {
        URL location = RestanteProperties.class.getProtectionDomain().getCodeSource().getLocation();
        try (InputStream metadata = new URL(location, "META-INF/spring-configuration-metadata.json").openStream()) {
            assertThat(new String(metadata.readAllBytes(), UTF_8))
                    .contains("\"restante.retry.max-delay\"", "The longest wait between two tries.", "\"10s\"");
        }
    }
}
