package restante.spring;

import static org.assertj.core.api.Assertions.assertThat;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;

class RetryTopicsTest extends ServiceTest {
    abstract static class Scheduled extends Listener {
        @Bean
        static ThreadPoolTaskScheduler scheduler() {
            return new ThreadPoolTaskScheduler();
        }
    }

    /** With a group of its own name, so that Spring reads each retry topic under another. */
    static class Hopping extends Scheduled {
        @RetryableTopic(attempts = "2")
        @KafkaListener(topics = "${topic}", groupId = "${spring.kafka.consumer.group-id}")
        void on(ConsumerRecord<?, ?> record) {
            journal.handle(record.value());
        }
    }

    static class HoppingLater extends Scheduled {
        @RetryableTopic(attempts = "2")
        @KafkaListener(topics = "${topic}", groupId = "${spring.kafka.consumer.group-id}")
        CompletableFuture<Void> on(ConsumerRecord<?, ?> record) {
            return CompletableFuture.runAsync(() -> journal.handle(record.value()));
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Hopping.class, HoppingLater.class})
    void bytesStayExactAndAReceiptNamesTheMainTopicAndGroup(Class<?> listener) {
        for (String id : List.of("bad", "flaky", "hopeless")) {
            replay(group, id, order(id));
        }
        replay("others", "theirs", order("theirs"));
        send("{not json");
        journal.failure = id -> switch (id) {
            case "hopeless" -> new PermanentException("No");
            case "flaky" -> journal.callsOf(id) == 1 ? new IllegalStateException() : null;
            default -> new IllegalStateException();
        };
        set(TYPED);
        start(listener);
        Wait.until(() -> assertThat(Broker.committed(group + "-dlt", letters)).isEqualTo(3));
        Wait.until(() -> assertThat(count(Counters.RECEIPTS)).isEqualTo(2));

        assertThat(journal.calls).containsExactlyInAnyOrder("bad", "bad", "flaky", "flaky", "hopeless");
        assertThat(Broker.values(letters)).containsExactlyInAnyOrder(order("hopeless"), "{not json", order("bad"));
        ConsumerRecord<byte[], byte[]> letter = Broker.read(letters).stream()
                .filter(record -> "bad".equals(Broker.header(record, Replay.ID))).findFirst().orElseThrow();
        assertThat(Broker.header(letter, KafkaHeaders.ORIGINAL_TOPIC)).isEqualTo(topic);
        assertThat(Broker.header(letter, KafkaHeaders.DLT_ORIGINAL_CONSUMER_GROUP)).isEqualTo(group);
        assertThat(Broker.header(letter, "restante-attempts")).isEqualTo("2");
        assertThat(letter.headers().headers("restante-version")).hasSize(1);
        assertThat(allReceipts(2)).containsExactlyInAnyOrder(receipt("theirs", "skipped"), receipt("flaky", "handled"));
    }
}
