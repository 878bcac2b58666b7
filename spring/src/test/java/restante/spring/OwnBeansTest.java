package restante.spring;

import static org.assertj.core.api.Assertions.assertThat;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerInterceptor;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.util.backoff.FixedBackOff;

class OwnBeansTest extends ServiceTest {
    static class OwnHandler extends Listener {
        @Bean
        CommonErrorHandler handler() {
            return new DefaultErrorHandler(
                    (record, failure) -> journal.handled.add("recovered " + record.value()), new FixedBackOff(0, 0));
        }
    }

    @Test
    void anErrorHandlerOfTheApplicationStaysAndTheRestStillWorks() {
        replay(group, "bad");
        replay("others", "theirs");
        replay(group, "ours");
        String report = start(Plain.class, OwnHandler.class).getBean(Installer.class).report();
        awaitCommit(3);

        assertThat(journal.handled).containsExactly("recovered bad", "ours");
        assertThat(allReceipts(2)).containsExactly(receipt("theirs", "skipped"), receipt("ours", "handled"));
        assertThat(Broker.exists(letters)).isFalse();
        assertThat(report).isEqualTo("Restante: the application's own error handling for " + topic
                + "; replay filter on; receipts to " + receipts);
    }

    static class OwnWatcher extends Listener {
        @Bean
        CommonErrorHandler handler() {
            return new CommonErrorHandler() {
                @Override
                public void handleOtherException(Exception thrown, Consumer<?, ?> consumer,
                        MessageListenerContainer container, boolean isBatch) {
                    journal.calls.add(thrown.getClass().getSimpleName());
                    consumer.pause(consumer.assignment());
                }
            };
        }
    }

    @Test
    void anUnreadableRecordIsNotHandedToAHandlerThatWouldDropIt() {
        send("{not json");
        set(TYPED);
        start(Typed.class, OwnWatcher.class);
        Wait.until(() -> assertThat(journal.calls).containsOnly("RecordDeserializationException"));
        stop();

        assertThat(Broker.committed(group, topic)).isZero();
    }

    static class Foreign {
        @Bean
        ConcurrentKafkaListenerContainerFactory<?, ?> kafkaListenerContainerFactory(ConsumerFactory<?, ?> real) {
            ConcurrentKafkaListenerContainerFactory<Object, Object> factory =
                    new ConcurrentKafkaListenerContainerFactory<>();
            @SuppressWarnings("unchecked")
            ConsumerFactory<Object, Object> decorated = (ConsumerFactory<Object, Object>) Proxy.newProxyInstance(
                    getClass().getClassLoader(), new Class<?>[] {ConsumerFactory.class},
                    (proxy, method, arguments) -> method.invoke(real, arguments));
            factory.setConsumerFactory(decorated);
            return factory;
        }
    }

    @Test
    void aConsumerFactoryOfAnotherKindIsLeftAloneAndNamed() {
        replay("others", "theirs");
        String report = start(Plain.class, Foreign.class).getBean(Installer.class).report();
        awaitCommit(1);

        assertThat(journal.handled).containsExactly("theirs");
        assertThat(report).contains("nothing for kafkaListenerContainerFactory");
    }

    /** Replaces each record, headers and all, as a library for tracing or decryption may. */
    public static class Replacing implements ConsumerInterceptor<String, String> {
        @Override
        public ConsumerRecords<String, String> onConsume(ConsumerRecords<String, String> records) {
            Map<TopicPartition, List<ConsumerRecord<String, String>>> replaced = new HashMap<>();
            records.forEach(old -> replaced.computeIfAbsent(Polls.partitionOf(old), partition -> new ArrayList<>())
                    .add(new ConsumerRecord<>(old.topic(), old.partition(), old.offset(), null, old.value() + "!")));
            return new ConsumerRecords<>(replaced);
        }

        @Override
        public void onCommit(Map<TopicPartition, OffsetAndMetadata> offsets) {
        }

        @Override
        public void configure(Map<String, ?> config) {
        }

        @Override
        public void close() {
        }
    }

    static class HandBuilt extends Listener {
        @Bean
        ConcurrentKafkaListenerContainerFactory<String, String> kafkaListenerContainerFactory(Environment environment) {
            Map<String, Object> config = Map.of("bootstrap.servers", Broker.ADDRESS, "auto.offset.reset", "earliest",
                    "fetch.max.wait.ms", 20, "interceptor.classes", List.of(Replacing.class));
            Deserializer<String> trimming = (topic, data) -> Broker.text(data).trim();
            ConcurrentKafkaListenerContainerFactory<String, String> factory =
                    new ConcurrentKafkaListenerContainerFactory<>();
            factory.setConsumerFactory(new DefaultKafkaConsumerFactory<>(config, new StringDeserializer(), trimming));
            factory.setContainerCustomizer(container -> container.getContainerProperties()
                    .setGroupId(environment.getProperty("spring.kafka.consumer.group-id")));
            factory.setRecordInterceptor((record, consumer) -> {
                journal.handled.add("saw " + record.value());
                return record;
            });
            return factory;
        }
    }

    @Test
    void aHandBuiltFactoryKeepsItsPartsAndGetsExactLetters() {
        Broker.send(List.of(Broker.record(topic, 0, "  bad ", "tenant", "7")));
        set("restante.retry.retries=0");
        String report = start(Plain.class, HandBuilt.class).getBean(Installer.class).report();
        awaitCommit(1);

        assertThat(journal.handled).containsExactly("saw bad!");
        assertThat(Broker.values(letters)).containsExactly("  bad ");
        assertThat(Broker.header(onlyLetter(), "tenant")).isEqualTo("7");
        assertThat(report).startsWith("Restante: 0 retries, then a letter to {topic}-dlt, for " + topic + ";");
    }

    @Test
    void switchedOffItLeavesAllToSpring() {
        replay("others", "bad");
        set("restante.enabled=false");
        start(Plain.class);
        awaitCommit(1);

        assertThat(journal.calls).hasSize(10);
        assertThat(Broker.exists(letters)).isFalse();
    }
}
