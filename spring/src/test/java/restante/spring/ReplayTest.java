package restante.spring;

import static org.assertj.core.api.Assertions.assertThat;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.observation.DefaultMeterObservationHandler;
import io.micrometer.observation.ObservationRegistry;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.adapter.RecordFilterStrategy;
import org.springframework.kafka.support.Acknowledgment;

class ReplayTest extends ServiceTest {
    @ParameterizedTest
    @ValueSource(classes = {Typed.class, Batch.class})
    void aReplayForOthersIsPassedOverEvenIfItCannotBeRead(Class<?> listener) {
        replay("others", "r1", order("theirs"));
        replay(group, "r2", order("ours"));
        Broker.send(List.of(Broker.record(topic, 0, order("copied"), Replay.ID, "r3", Replay.FOR, "upstream:others")));
        replay("others", "r4", "{not json");
        set(TYPED);
        start(listener);
        awaitCommit(4);

        assertThat(journal.calls).containsExactly("ours", "copied");
        assertThat(allReceipts(3))
                .containsExactly(receipt("r1", "skipped"), receipt("r2", "handled"), receipt("r4", "skipped"));
        assertThat(Broker.exists(letters)).isFalse();
        assertThat(List.of(count(Counters.SKIPPED), count(Counters.RECEIPTS))).containsExactly(2.0, 3.0);
    }

    static class LetterReader extends Listener {
        @KafkaListener(topics = "${topic}-dlt", groupId = "${topic}-reader")
        void on(ConsumerRecord<?, ?> letter) {
            journal.handle("letter of " + Broker.header(letter, Replay.ID));
        }
    }

    @Test
    void aBounceKeepsItsReplayIdAndNeitherItNorItsReaderGivesAReceipt() {
        Broker.create(letters, 2, Map.of());
        Broker.send(List.of(Broker.record(topic, 0, "bad", Replay.ID, "r1")));
        start(Plain.class, LetterReader.class);
        Wait.until(() -> assertThat(journal.handled).containsExactly("letter of r1"));

        assertThat(allReceipts(0)).isEmpty();
    }

    static class OwnFilter {
        @Bean
        RecordFilterStrategy<Object, Object> filter() {
            return record -> record.value().equals("dropped");
        }
    }

    @ParameterizedTest
    @ValueSource(classes = {Plain.class, Batch.class, AsyncTest.Later.class})
    void whatTheApplicationsFilterDropsIsSkippedAndNotHandled(Class<?> listener) {
        replay(group, "dropped");
        replay(group, "kept");
        replay("others", "theirs");
        start(listener, OwnFilter.class);
        awaitCommit(3);

        assertThat(journal.calls).containsExactly("kept");
        assertThat(allReceipts(3)).containsExactlyInAnyOrder(
                receipt("dropped", "skipped"), receipt("kept", "handled"), receipt("theirs", "skipped"));
    }

    static class ByHand extends Listener {
        @KafkaListener(topics = "${topic}")
        void on(String value, Acknowledgment acknowledgment) {
            journal.handle(value);
            if (value.equals("late") && journal.callsOf(value) == 1) {
                acknowledgment.nack(Duration.ZERO);
            } else if (!value.equals("forgotten")) {
                acknowledgment.acknowledge();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"manual", "manual_immediate"})
    void aManualListenerConfirmsOnlyWhatItAcknowledges(String mode) {
        replay(group, "forgotten");
        replay(group, "late");
        replay("others", "theirs");
        set("spring.kafka.listener.ack-mode=" + mode);
        start(ByHand.class);
        awaitCommit(3);
        replay(group, "bad");
        awaitCommit(4);

        assertThat(allReceipts(2)).containsExactly(receipt("late", "handled"), receipt("theirs", "skipped"));
    }

    @Test
    void receiptsThatCannotBeWrittenHoldUpNothing() {
        replay(group, "a");
        replay(group, "b");
        set("restante.create-topics=false", "restante.producer.max.block.ms=60000");
        start(Plain.class);
        awaitCommit(2);
        assertThat(count(Counters.RECEIPTS) + count(Counters.RECEIPTS_LOST)).isZero();

        Broker.create(receipts, 1, Map.of());
        Wait.until(() -> assertThat(count(Counters.RECEIPTS)).isEqualTo(2));
    }

    @Test
    void aRefusedReceiptIsCounted() {
        Broker.create(receipts, 1, Map.of("max.message.bytes", "10"));
        replay(group, "a");
        start(Plain.class);
        awaitCommit(1);

        Wait.until(() -> assertThat(count(Counters.RECEIPTS_LOST)).isEqualTo(1));
    }

    @Test
    void theFilterAndReceiptsCanBeSwitchedOff() {
        replay("others", "theirs");
        set("restante.replay-filter=false", "restante.receipts.enabled=false");
        start(Plain.class);
        awaitCommit(1);

        assertThat(journal.calls).containsExactly("theirs");
        assertThat(allReceipts(0)).isEmpty();
    }

    static class Observed {
        @Bean
        ObservationRegistry observations(MeterRegistry meters) {
            ObservationRegistry registry = ObservationRegistry.create();
            registry.observationConfig().observationHandler(new DefaultMeterObservationHandler(meters));
            return registry;
        }
    }

    @Test
    void theObservationOfASkippedRecordEnds() {
        replay("others", "theirs");
        replay(group, "ours");
        set("spring.kafka.listener.observation-enabled=true");
        start(Plain.class, Observed.class);
        awaitCommit(2);

        assertThat(meters.get("spring.kafka.listener").timer().count()).isEqualTo(2);
    }
}
