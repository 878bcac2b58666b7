package restante.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.kafka.support.KafkaHeaders;

class HeadersTest {
    private static Replay replay(String group, String... addresses) {
        Headers headers = new RecordHeaders().add(Replay.ID, "r\"1\n".getBytes(UTF_8)).add(Replay.FOR, null);
        Stream.of(addresses).forEach(address -> headers.add(Replay.FOR, address.getBytes(UTF_8)));
        return Replay.in(headers.toArray(), "orders", group);
    }

    @Test
    void onlyAddressesForTheRecordsOwnTopicCount() {
        assertThat(replay("billing").isForOthers()).isFalse();
        assertThat(replay("billing", "orders:email", "orders:a:b").isForOthers()).isTrue();
        assertThat(replay("a:b", "orders:email", "orders:a:b").isForOthers()).isFalse();
        assertThat(replay(null, "orders:null").isForOthers()).isTrue();
        assertThat(replay("billing", "orders-eu:email")).isNull();
    }

    @Test
    void aReceiptIsJsonWhateverItsId() {
        assertThat(replay("a\\b").receipt(true)).isEqualTo("""
                {"replay_id":"r\\"1\\u000a","topic":"orders","group":"a\\\\b","outcome":"handled"}""");
    }

    @Test
    void textIsCutBetweenCharacters() {
        assertThat(Cut.text("€€€€€", 15)).isEqualTo("€€€€€");
        assertThat(Cut.text("€€€€€", 13)).isEqualTo("€€[cut]");
    }

    @ParameterizedTest
    @ValueSource(ints = {512, 2048, 8192, 32768})
    void aCutTraceKeepsItsRootCause(int limit) {
        String frames = "\tat com.shop.Billing.charge(Billing.java:17)\n".repeat(1000);
        String trace = "Outer: " + "many lines\n".repeat(5000) + frames + "Caused by: Root: the reason\n" + frames;
        String cut = Cut.trace(trace, limit);
        assertThat(cut).startsWith("Outer: ").contains("\nCaused by: Root: the reason\n\tat com.shop.Billing");
        assertThat(Cut.size(cut)).isLessThanOrEqualTo(limit);
    }

    @Test
    void theSmallestLetterKeepsTheRootAndShortLabelsAndNoEarlierFailure() {
        Consumed consumed = new Consumed(new RecordHeaders());
        consumed.setLabels(new TreeMap<>(Map.of("a_long_one", "x".repeat(200), "id", "17")));
        Exception failure = new RuntimeException(new ArithmeticException());
        Headers springs = new RecordHeaders().add("restante-host", new byte[1]).add("own", new byte[1])
                .add(KafkaHeaders.DLT_EXCEPTION_STACKTRACE, new byte[9]);
        Headers headers = new Diagnostics(consumed, failure, 2, new Processor("billing", null, null)).addTo(springs, 0);

        assertThat(headers).map(header -> header.key() + "=" + new String(header.value(), UTF_8)).containsExactly(
                "own=\0", "restante-chain=[{\"message\":\"\",\"type\":\"java.lang.ArithmeticException\"}]",
                "restante-stage=handle", "restante-attempts=2", "restante-processor=billing",
                "restante-labels={\"id\":\"17\"}");
    }
}
