package restante.spring;

import static org.assertj.core.api.Assertions.assertThat;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.support.KafkaHeaders;

class AsyncTest extends ServiceTest {
    static class Later extends Listener {
        @KafkaListener(topics = "${topic}")
        CompletableFuture<Void> on(ConsumerRecord<?, ?> record) {
            return CompletableFuture.runAsync(() -> journal.handle(record.value()));
        }
    }

    static class BatchLater extends Listener {
        @KafkaListener(topics = "${topic}", batch = "true")
        CompletableFuture<Void> on(List<Serializable> values) {
            return CompletableFuture.runAsync(() -> values.forEach(journal::handle));
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Later.class, BatchLater.class})
    void aFailedFutureIsTriedAgainAndThenALetter(Class<?> listener) {
        replay(group, "r1", order("bad"));
        replay(group, "r2", order("fine"));
        send("{not json");
        set(TYPED);
        start(listener);
        awaitCommit(3);

        assertThat(count(Counters.RETRIES)).isEqualTo(3);
        assertThat(journal.handled).containsExactly("fine");
        assertThat(Broker.values(letters)).containsExactlyInAnyOrder(order("bad"), "{not json");
        assertThat(Broker.read(letters)).allMatch(
                letter -> group.equals(Broker.header(letter, KafkaHeaders.DLT_ORIGINAL_CONSUMER_GROUP)));
        assertThat(allReceipts(1)).containsExactly(receipt("r2", "handled"));
    }

    @Test
    void aFailedFutureIsNotCommittedBeforeItsLetter() {
        send("bad", "fine");
        set("restante.create-topics=false", "restante.producer.max.block.ms=200");
        start(Later.class);
        Wait.until(() -> assertThat(count(Counters.LETTERS_REFUSED)).isGreaterThan(1));
        Wait.until(() -> assertThat(journal.handled).containsExactly("fine"));
        assertThat(Broker.committed(group, topic)).isZero();

        Broker.create(letters, 1, Map.of());
        awaitCommit(2);
        assertThat(Broker.values(letters)).containsExactly("bad");
    }
}
