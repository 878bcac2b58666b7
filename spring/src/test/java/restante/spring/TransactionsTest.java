package restante.spring;

import static org.assertj.core.api.Assertions.assertThat;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;

class TransactionsTest extends ServiceTest {
    static class Forwarding extends Listener {
        @Autowired
        KafkaTemplate<String, String> template;

        void forward(ConsumerRecord<String, String> record) {
            // The topic refuses the large one, which the transaction learns only after the listener has returned.
            // It has a partition to itself, since a producer splits a refused batch of several without end.
            boolean isLarge = record.value().equals("large");
            template.send(record.topic() + "-out", isLarge ? 1 : 0, "", isLarge ? "x".repeat(20_000) : record.value());
            journal.handle(record.value());
        }
    }

    static class Single extends Forwarding {
        @KafkaListener(topics = "${topic}")
        void on(ConsumerRecord<String, String> record) {
            forward(record);
        }
    }

    static class Batched extends Forwarding {
        @KafkaListener(topics = "${topic}", batch = "true")
        void on(List<ConsumerRecord<String, String>> records) {
            records.forEach(this::forward);
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Single.class, Batched.class})
    void onlyACommittedTransactionGivesOutputAndAReceipt(Class<?> listener) {
        Broker.create(topic + "-out", 2, Map.of("max.message.bytes", "18000"));
        for (String value : List.of("a", "large", "b", "bad")) {
            replay(group, value);
        }
        set("spring.kafka.producer.transaction-id-prefix=" + group, "restante.retry.retries=1");
        start(listener);
        awaitCommit(4);

        assertThat(journal.handled).contains("large");
        assertThat(Broker.values(letters)).containsExactly("large", "bad");
        assertThat(allReceipts(2)).containsExactly(receipt("a", "handled"), receipt("b", "handled"));
        Wait.until(() -> assertThat(Broker.values(topic + "-out")).containsExactly("a", "b"));
    }
}
