package restante.spring;

import static org.assertj.core.api.Assertions.assertThat;
import java.net.ConnectException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.common.serialization.Deserializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.MessageListenerContainer;

class WaitingTest extends ServiceTest {
    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Batch.class, AsyncTest.Later.class, RetryTopicsTest.Hopping.class})
    void anOutageMakesNoLettersAndSpendsNoRetries(Class<?> listener) {
        send("a", "b", "c");
        journal.failure = value -> new IllegalStateException(new ConnectException("The database is away"));
        set("restante.outage.exceptions=java.net.SocketException", "restante.retry.retries=0");
        start(listener);
        Wait.until(() -> assertThat(journal.callsOf("a")).isGreaterThan(1));
        Wait.until(() -> assertThat(count(Counters.OUTAGE_WAITS)).isGreaterThan(1));
        assertThat(Broker.committed(group, topic)).isZero();

        journal.failure = value -> null;
        awaitCommit(3);
        assertThat(journal.handled).containsExactlyInAnyOrder("a", "b", "c");
        assertThat(Broker.values(letters)).isEmpty();
        assertThat(count(Counters.RETRIES)).isZero();
    }

    @Test
    void aRecordThatOutlastsTheLongestOutageIsALetter() {
        send("stuck", "fine");
        journal.failure = value -> value.equals("stuck") ? new UnavailableException("Away") : null;
        set("restante.outage.max=300ms");
        start(Plain.class);
        awaitCommit(2);

        assertThat(journal.calls).containsExactly("stuck", "stuck", "fine");
        assertThat(Broker.values(letters)).containsExactly("stuck");
    }

    /** As one that asks a schema registry, which is away for the first two records. */
    public static class AwayAtFirst implements Deserializer<String> {
        private int calls;

        @Override
        public String deserialize(String topic, byte[] data) {
            if (++calls <= 2) {
                throw new UnavailableException("The registry is away");
            }
            return Broker.text(data);
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, AsyncTest.Later.class})
    void aRecordIsReadAgainAfterAnOutageOfItsDeserializer(Class<?> listener) {
        send("a", "b", "c");
        set("spring.kafka.consumer.value-deserializer=" + AwayAtFirst.class.getName());
        start(listener);
        awaitCommit(3);

        assertThat(journal.calls).containsExactlyInAnyOrder("a", "b", "c");
        assertThat(Broker.exists(letters)).isFalse();
    }

    @ParameterizedTest
    @ValueSource(strings = {"classic", "consumer"})
    void aWaitHoldsUpOnlyItsPartitionAndOutlastsThePollInterval(String protocol) {
        send("bad", "behind");
        set("restante.retry.retries=1", "restante.retry.delay=4s",
                "spring.kafka.consumer.properties.group.protocol=" + protocol,
                "spring.kafka.consumer.properties.max.poll.interval.ms=3000");
        start(Plain.class);
        Wait.until(() -> assertThat(journal.calls).contains("bad"));
        Broker.send(List.of(Broker.record(topic, 1, "beside")));
        awaitCommit(3);

        assertThat(journal.calls).startsWith("bad", "beside", "bad").endsWith("behind");
    }

    @Test
    void aPausedContainerStaysPausedWhenTheWaitEnds() {
        ConfigurableApplicationContext application = start(Plain.class);
        MessageListenerContainer container =
                application.getBean(KafkaListenerEndpointRegistry.class).getListenerContainers().iterator().next();
        journal.failure = value -> {
            container.pause();
            return new IllegalStateException();
        };
        send("a", "b");
        Wait.until(() -> assertThat(container.isContainerPaused()).isTrue());
        journal.failure = value -> null;
        Wait.throughout(Duration.ofMillis(400), () -> assertThat(journal.calls).hasSize(1));

        container.resume();
        awaitCommit(2);
        assertThat(journal.calls).containsExactly("a", "a", "b");
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Batch.class})
    void nothingIsLostWhenTheServiceStopsAmongFailures(Class<?> listener) {
        List<String> values = IntStream.range(0, 300).mapToObj(n -> (n % 7 == 0 ? "bad-" : "fine-") + n).toList();
        Broker.send(IntStream.range(0, 300).mapToObj(n -> Broker.record(topic, n % 2, values.get(n))).toList());
        set("restante.retry.retries=1", "restante.retry.delay=1ms", "spring.kafka.listener.concurrency=2",
                "spring.kafka.consumer.heartbeat-interval=100ms");
        start(listener);
        Wait.until(() -> assertThat(count(Counters.LETTERS)).isGreaterThan(2));
        stop();
        start(listener);
        awaitCommit(300);

        Map<Boolean, List<String>> byFate = values.stream().collect(Collectors.partitioningBy(v -> v.contains("bad")));
        assertThat(Broker.values(letters)).hasSameElementsAs(byFate.get(true));
        assertThat(journal.handled).hasSameElementsAs(byFate.get(false));
    }
}
