package restante.spring;

import static org.assertj.core.api.Assertions.assertThat;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import jakarta.validation.constraints.Positive;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.Banner;
import org.springframework.boot.SpringBootVersion;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.messaging.handler.annotation.Payload;

/** Each test has a topic of two partitions, a group, and a Boot application that finds the starter as any would. */
@Tag("broker")
abstract class ServiceTest {
    static final String BOOT = SpringBootVersion.getVersion();
    static final String JSON = "org.springframework.kafka.support.serializer."
            + (BOOT.startsWith("3.") ? "JsonDeserializer" : "JacksonJsonDeserializer");
    static final String[] TYPED = {
        "spring.kafka.consumer.value-deserializer=" + JSON,
        "spring.kafka.consumer.properties.spring.json.trusted.packages=restante.spring",
        "spring.kafka.consumer.properties.spring.json.value.default.type=" + Order.class.getName()};

    final String topic = Broker.unique("orders");
    final String letters = topic + "-dlt";
    final String group = Broker.unique("billing");
    final String receipts = Broker.unique("receipts");
    final Journal journal = new Journal();
    final MeterRegistry meters = new SimpleMeterRegistry();
    private final List<String> properties = new ArrayList<>(List.of(
            "topic=" + topic,
            "spring.application.name=billing",
            "spring.application.version=1.4.2",
            "spring.kafka.bootstrap-servers=" + Broker.ADDRESS,
            "spring.kafka.properties.enable.metrics.push=false",
            "spring.kafka.consumer.group-id=" + group,
            "spring.kafka.consumer.auto-offset-reset=earliest",
            "spring.kafka.consumer.fetch-max-wait=20ms",
            "spring.kafka.listener.poll-timeout=100ms",
            "restante.retry.delay=10ms",
            "restante.receipts.topic=" + receipts));
    private ConfigurableApplicationContext application;

    static {
        // Applications start side by side, and each would set up the log again.
        System.setProperty("org.springframework.boot.logging.LoggingSystem", "none");
    }

    public record Order(String id, @Positive int quantity) implements Serializable {
        @Override
        public String toString() {
            return id;
        }
    }

    @EnableAutoConfiguration
    static class Application {
    }

    abstract static class Listener {
        @Autowired
        Journal journal;
    }

    static class Plain extends Listener {
        @KafkaListener(topics = "${topic}")
        void on(@Payload(required = false) String value) {
            journal.handle(value);
        }
    }

    static class Typed extends Listener {
        @KafkaListener(topics = "${topic}")
        void on(Order order) {
            journal.handle(order);
        }
    }

    static class Batch extends Listener {
        @KafkaListener(topics = "${topic}", batch = "true")
        void on(List<Serializable> values) {
            values.forEach(journal::handle);
        }
    }

    @BeforeEach
    void createTopic() {
        Broker.create(topic, 2, Map.of());
    }

    /** Also writes the receipts that wait, so a test can then tell that there are no more. */
    @AfterEach
    void stop() {
        if (application != null) {
            application.close();
        }
    }

    void set(String... more) {
        properties.addAll(List.of(more));
    }

    ConfigurableApplicationContext start(Class<?>... beans) {
        application = new SpringApplicationBuilder(Application.class).sources(beans)
                .web(WebApplicationType.NONE).bannerMode(Banner.Mode.OFF).registerShutdownHook(false)
                .properties(properties.toArray(String[]::new))
                .initializers((ConfigurableApplicationContext context) -> {
                    context.getBeanFactory().registerSingleton("journal", journal);
                    context.getBeanFactory().registerSingleton("meters", meters);
                }).run();
        return application;
    }

    /** To the first partition. */
    void send(String... values) {
        Broker.send(Stream.of(values).map(value -> Broker.record(topic, 0, value)).toList());
    }

    /** As Restante replays a letter of that group. The value serves as the replay's id. */
    void replay(String forGroup, String value) {
        replay(forGroup, value, value);
    }

    void replay(String forGroup, String id, String value) {
        Broker.send(List.of(Broker.record(topic, 0, value, Replay.ID, id, Replay.FOR, topic + ":" + forGroup)));
    }

    String receipt(String id, String outcome) {
        return "{\"replay_id\":\"%s\",\"topic\":\"%s\",\"group\":\"%s\",\"outcome\":\"%s\"}"
                .formatted(id, topic, group, outcome);
    }

    void awaitCommit(long records) {
        Wait.until(() -> assertThat(Broker.committed(group, topic)).isEqualTo(records));
    }

    /** Waits for that many first, since a stop gives them only 5 s. */
    List<String> allReceipts(int atLeast) {
        Wait.until(() -> assertThat(count(Counters.RECEIPTS)).isGreaterThanOrEqualTo((double) atLeast));
        stop();
        return Broker.values(receipts);
    }

    ConsumerRecord<byte[], byte[]> onlyLetter() {
        List<ConsumerRecord<byte[], byte[]>> all = Broker.read(letters);
        assertThat(all).hasSize(1);
        return all.get(0);
    }

    double count(String counter) {
        return meters.counter(counter, "consumer", group, "topic", topic).count();
    }

    static String order(String id) {
        return "{\"id\": \"" + id + "\", \"quantity\": 2, \"coupon\": \"XMAS\"}";
    }
}
