package restante.spring;

import static org.assertj.core.api.Assertions.assertThat;
import jakarta.validation.Valid;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.LongDeserializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.KafkaListenerConfigurer;
import org.springframework.kafka.config.KafkaListenerEndpointRegistrar;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.support.serializer.ErrorHandlingDeserializer;
import org.springframework.messaging.handler.annotation.Payload;
import org.springframework.validation.beanvalidation.LocalValidatorFactoryBean;

class LettersTest extends ServiceTest {
    @Test
    void theTestsRunOnTheBootThatWasAskedFor() {
        assertThat(BOOT).isEqualTo(System.getProperty("boot.version"));
    }

    @Test
    void aLetterHasTheConsumedBytesAndHeadersAndNamesItsFailure() {
        ProducerRecord<byte[], byte[]> record = new ProducerRecord<>(topic, 1, new byte[] {-1, 0, 7},
                Broker.bytes(order("bad")));
        // The deserializer removes the first of these.
        record.headers().add("__TypeId__", Broker.bytes(Order.class.getName()))
                .add("a", null).add("a", new byte[] {-2});
        Broker.send(List.of(Broker.record(topic, 1, order("first")), record, Broker.record(topic, 1, order("last"))));
        set(TYPED);
        set("restante.host=pod-7", "spring.kafka.producer.value-serializer=" + JSON.replace("Des", "S"));
        start(Typed.class);
        awaitCommit(3);

        assertThat(journal.calls).containsExactly("first", "bad", "bad", "bad", "bad", "last");
        ConsumerRecord<byte[], byte[]> letter = onlyLetter();
        assertThat(letter.key()).isEqualTo(record.key());
        assertThat(letter.value()).isEqualTo(record.value());
        assertThat(letter.partition()).isEqualTo(1);
        assertThat(letter.headers().toArray()).startsWith(record.headers().toArray());
        assertThat(letter.headers().lastHeader(KafkaHeaders.DLT_ORIGINAL_OFFSET).value())
                .isEqualTo(ByteBuffer.allocate(8).putLong(1).array());
        Map.of(KafkaHeaders.DLT_ORIGINAL_TOPIC, topic, KafkaHeaders.DLT_ORIGINAL_CONSUMER_GROUP, group,
                KafkaHeaders.DLT_EXCEPTION_CAUSE_FQCN, "java.lang.IllegalStateException",
                "restante-processor", "billing", "restante-version", "1.4.2", "restante-host", "pod-7",
                "restante-attempts", "4", "restante-stage", "handle", "restante-labels", "{\"value\":\"bad\"}")
                .forEach((name, value) -> assertThat(Broker.header(letter, name)).as(name).isEqualTo(value));
        assertThat(Broker.header(letter, "restante-chain"))
                .endsWith(",{\"message\":\"Cannot bill bad\",\"type\":\"java.lang.IllegalStateException\"}]");
        assertThat(List.of(count(Counters.RETRIES), count(Counters.LETTERS))).containsExactly(3.0, 1.0);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void bytesThatCannotBeReadAreALetterAtOnce(boolean hasErrorHandlingDeserializer) {
        send("{not json", order("fine"));
        set(TYPED);
        if (hasErrorHandlingDeserializer) {
            set("spring.kafka.consumer.value-deserializer=" + ErrorHandlingDeserializer.class.getName(),
                    "spring.kafka.consumer.properties.spring.deserializer.value.delegate.class=" + JSON);
        }
        start(Typed.class);
        awaitCommit(2);

        assertThat(journal.calls).containsExactly("fine");
        ConsumerRecord<byte[], byte[]> letter = onlyLetter();
        assertThat(Broker.text(letter.value())).isEqualTo("{not json");
        assertThat(Broker.header(letter, "restante-stage")).isEqualTo("deserialize");
        assertThat(Broker.header(letter, "restante-attempts")).isEqualTo("1");
        assertThat(Broker.header(letter, "restante-chain")).contains("jackson");
        assertThat(letter.headers()).noneMatch(header -> header.key().startsWith("springDeserializer"));
    }

    @Test
    void anUnreadableKeyAndATombstoneAreKeptAsTheyWere() {
        Broker.send(List.of(new ProducerRecord<>(topic, 0, new byte[3], Broker.bytes("fine")),
                Broker.record(topic, 0, null, "why", "deleted")));
        journal.failure = PermanentException::new;
        set("spring.kafka.consumer.key-deserializer=" + LongDeserializer.class.getName());
        start(Plain.class);
        awaitCommit(2);

        List<ConsumerRecord<byte[], byte[]>> written = Broker.read(letters);
        assertThat(written).extracting(ConsumerRecord::key).containsExactly(new byte[3], null);
        assertThat(Broker.values(letters)).containsExactly("fine", null);
        assertThat(Broker.header(written.get(1), "why")).isEqualTo("deleted");
        assertThat(journal.calls).containsExactly("null");
    }

    static class Validating extends Listener implements KafkaListenerConfigurer {
        @Override
        public void configureKafkaListeners(KafkaListenerEndpointRegistrar registrar) {
            LocalValidatorFactoryBean validator = new LocalValidatorFactoryBean();
            validator.afterPropertiesSet();
            registrar.setValidator(validator);
        }

        @KafkaListener(topics = "${topic}")
        void on(@Payload @Valid Order order) {
            journal.handle(order);
        }
    }

    @Test
    void anInvalidRecordIsNotTriedAgain() {
        send("{\"id\":\"none\",\"quantity\":0}");
        set(TYPED);
        start(Validating.class);
        awaitCommit(1);

        assertThat(Broker.header(onlyLetter(), "restante-attempts")).isEqualTo("1");
        assertThat(journal.calls).isEmpty();
    }

    @Test
    void aMissingTopicIsMadeWithRoomForTheSourcesLargestRecord() {
        Broker.set(topic, "max.message.bytes", "24000000");
        // Beyond the broker's own limit, and far beyond a producer's.
        byte[] large = noise(21 << 20);
        Broker.send(List.of(new ProducerRecord<>(topic, 0, null, large)));
        set("spring.kafka.consumer.value-deserializer=" + LongDeserializer.class.getName());
        start(Plain.class);
        awaitCommit(1);

        assertThat(Arrays.equals(onlyLetter().value(), large)).isTrue();
        assertThat(Broker.partitionsOf(letters)).isEqualTo(2);
    }

    @Test
    void aSmallTopicGetsTheWholePayloadWithAShorterTrace() {
        Broker.create(letters, 1, Map.of("max.message.bytes", "5000"));
        String value = Base64.getEncoder().encodeToString(noise(2000));
        Broker.send(List.of(Broker.record(topic, 1, value)));
        journal.failure = given -> new PermanentException(
                Base64.getEncoder().encodeToString(noise(50_000)), new ArithmeticException("the root"));
        start(Plain.class);
        awaitCommit(1);

        ConsumerRecord<byte[], byte[]> letter = onlyLetter();
        assertThat(Broker.text(letter.value())).isEqualTo(value);
        assertThat(Broker.header(letter, KafkaHeaders.DLT_EXCEPTION_STACKTRACE))
                .contains("[cut]", "Caused by: java.lang.ArithmeticException: the root").hasSizeLessThan(8193);
    }

    @Test
    void theOffsetStaysUntilTheBrokerHasTheLetter() {
        send("first", "bad", "last");
        set("restante.create-topics=false", "restante.producer.max.block.ms=200", "restante.retry.retries=0");
        start(Plain.class);
        Wait.until(() -> assertThat(count(Counters.LETTERS_REFUSED)).isGreaterThan(1));
        assertThat(Broker.committed(group, topic)).isEqualTo(1);
        assertThat(journal.handled).containsExactly("first");

        stop();
        assertThat(Broker.committed(group, topic)).isEqualTo(1);
        set("restante.producer.max.block.ms=10000");
        Broker.create(letters, 1, Map.of());
        start(Plain.class);
        awaitCommit(3);
        assertThat(Broker.values(letters)).containsExactly("bad");
        assertThat(journal.handled).containsExactly("first", "last");
    }

    @Test
    void aLetterThatCannotFitWaitsForALargerLimit() {
        Broker.create(letters, 2, Map.of("max.message.bytes", "1000"));
        String value = "bad" + Base64.getEncoder().encodeToString(noise(3000));
        send(value);
        start(Plain.class);
        Wait.until(() -> assertThat(count(Counters.LETTERS_REFUSED)).isPositive());
        assertThat(Broker.committed(group, topic)).isZero();

        Broker.set(letters, "max.message.bytes", "100000");
        awaitCommit(1);
        assertThat(Broker.values(letters)).containsExactly(value);
    }

    static class ByPattern extends Listener {
        @KafkaListener(topicPattern = "${topic}.*")
        void on(String value) {
            journal.handle(value);
        }
    }

    @Test
    void aPatternThatMatchesTheLettersDoesNotMakeLettersOfThem() {
        Broker.create(letters, 2, Map.of());
        send("bad");
        start(ByPattern.class);
        Wait.until(() -> assertThat(Broker.committed(group, letters)).isEqualTo(1));

        assertThat(journal.calls).hasSize(4);
        assertThat(Broker.exists(letters + "-dlt")).isFalse();
    }

    private static byte[] noise(int size) {
        byte[] bytes = new byte[size];
        new Random(size).nextBytes(bytes);
        return bytes;
    }
}
