package restante.spring;

import static org.assertj.core.api.Assertions.assertThat;
import java.lang.reflect.Type;
import java.util.List;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.support.converter.ConversionException;
import org.springframework.kafka.support.converter.MessagingMessageConverter;
import org.springframework.kafka.support.converter.RecordMessageConverter;
import org.springframework.transaction.support.TransactionTemplate;

class BatchTest extends ServiceTest {
    @Test
    void aBatchThatNamesNoRecordIsSplitUntilTheFailingOnesAreAlone() {
        send("a", "bad-1", "b", "c", "bad-2", "d");
        Broker.send(List.of(Broker.record(topic, 1, "e"), Broker.record(topic, 1, "bad-3")));
        start(Batch.class);
        awaitCommit(8);

        assertThat(Broker.values(letters)).containsExactlyInAnyOrder("bad-1", "bad-2", "bad-3");
        assertThat(Broker.read(letters)).allSatisfy(letter -> assertThat(Broker.header(letter, "restante-labels"))
                .isEqualTo("{\"value\":\"" + Broker.text(letter.value()) + "\"}"));
        assertThat(journal.handled).containsOnly("a", "b", "c", "d", "e");
    }

    static class Naming extends Listener {
        @KafkaListener(topics = "${topic}", batch = "true")
        void on(List<String> values) {
            for (int i = 0; i < values.size(); i++) {
                try {
                    journal.handle(values.get(i));
                } catch (IllegalStateException e) {
                    throw new BatchListenerFailedException("Failed", e, i);
                }
            }
        }
    }

    @Test
    void theRecordsBeforeANamedOneAreHandledOnceAndConfirmed() {
        replay("others", "not-ours");
        replay(group, "a");
        replay(group, "bad");
        replay(group, "b");
        start(Naming.class);
        awaitCommit(4);

        assertThat(journal.handled).containsExactly("a", "b");
        assertThat(Broker.values(letters)).containsExactly("bad");
        assertThat(allReceipts(3))
                .containsExactly(receipt("not-ours", "skipped"), receipt("a", "handled"), receipt("b", "handled"));
    }

    static class AllOrNothing extends Listener {
        @KafkaListener(topics = "${topic}", batch = "true")
        void on(ConsumerRecords<String, String> records) {
            new TransactionTemplate(new Database()).executeWithoutResult(status -> records.forEach(record -> {
                if (record.value().equals("bad")) {
                    throw new BatchListenerFailedException("Failed", record);
                }
            }));
            records.forEach(record -> journal.handle(record.value()));
        }
    }

    @Test
    void theRecordsBeforeANamedOneComeAgainIfTheirTransactionWasUndone() {
        send("a", "b", "bad", "c");
        start(AllOrNothing.class);
        awaitCommit(4);

        assertThat(journal.handled).containsExactly("a", "b", "c");
        assertThat(Broker.values(letters)).containsExactly("bad");
    }

    static class Converting {
        @Bean
        RecordMessageConverter converter() {
            return new MessagingMessageConverter() {
                @Override
                protected Object extractAndConvertValue(ConsumerRecord<?, ?> record, Type type) {
                    if (record.value().equals("odd")) {
                        throw new ConversionException("Not an order", record, null);
                    }
                    return record.value();
                }
            };
        }
    }

    @Test
    void aRecordThatCannotBeConvertedIsALetterAtOnceAndNotANull() {
        send("a", "odd", "b");
        start(Batch.class, Converting.class);
        awaitCommit(3);

        assertThat(journal.calls).containsExactly("a", "b");
        assertThat(Broker.values(letters)).containsExactly("odd");
        assertThat(count(Counters.RETRIES)).isZero();
    }

    @Test
    void unreadableRecordsAreLettersAndNeverReachTheListenerAsNulls() {
        send(order("a"), "{one", "{two", order("b"));
        set(TYPED);
        start(Batch.class);
        awaitCommit(4);

        assertThat(journal.calls).containsExactly("a", "b");
        assertThat(Broker.values(letters)).containsExactly("{one", "{two");
    }
}
