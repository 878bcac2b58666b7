package restante.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** The real broker at {@code TEST_KAFKA}, with plain clients of bytes. */
final class Broker {
    static final String ADDRESS = Objects.requireNonNull(
            System.getenv("TEST_KAFKA"), "TEST_KAFKA is not set. Run scripts/test-spring");

    private static final Map<String, Object> CONFIG = Map.of("bootstrap.servers", ADDRESS, "fetch.max.wait.ms", 10,
            "enable.metrics.push", false, "max.request.size", 30 << 20, "isolation.level", "read_committed");
    private static final Admin ADMIN = Admin.create(CONFIG);
    private static final KafkaProducer<byte[], byte[]> PRODUCER =
            new KafkaProducer<>(CONFIG, new ByteArraySerializer(), new ByteArraySerializer());

    private Broker() {
    }

    static String unique(String prefix) {
        return prefix + "-" + UUID.randomUUID().toString().substring(0, 13);
    }

    static void create(String topic, int partitions, Map<String, String> settings) {
        answer(ADMIN.createTopics(List.of(new NewTopic(topic, partitions, (short) 1).configs(settings))).all());
        Wait.until(() -> assertThat(exists(topic)).isTrue());
        TopicMaker.awaitLeaders(ADMIN, topic);
    }

    static void delete(String topic) {
        answer(ADMIN.deleteTopics(List.of(topic)).all());
    }

    static boolean exists(String topic) {
        return answer(ADMIN.listTopics().names()).contains(topic);
    }

    static int partitionsOf(String topic) {
        return answer(ADMIN.describeTopics(List.of(topic)).allTopicNames()).get(topic).partitions().size();
    }

    static String get(String topic, String name) {
        ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        return answer(ADMIN.describeConfigs(List.of(resource)).all()).get(resource).get(name).value();
    }

    static void set(String topic, String name, String value) {
        AlterConfigOp change = new AlterConfigOp(new ConfigEntry(name, value), AlterConfigOp.OpType.SET);
        ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        answer(ADMIN.incrementalAlterConfigs(Map.of(resource, List.of(change))).all());
        Wait.until(() -> assertThat(get(topic, name)).isEqualTo(value));
    }

    /** Headers are given as name, value, name, value. */
    static ProducerRecord<byte[], byte[]> record(String topic, int partition, String value, String... headers) {
        ProducerRecord<byte[], byte[]> record = new ProducerRecord<>(topic, partition, null, bytes(value));
        for (int i = 0; i < headers.length; i += 2) {
            record.headers().add(headers[i], bytes(headers[i + 1]));
        }
        return record;
    }

    static void send(List<ProducerRecord<byte[], byte[]>> records) {
        List<Future<RecordMetadata>> sent = records.stream().map(PRODUCER::send).toList();
        sent.forEach(Broker::answer);
    }

    /** All that the topic holds now; nothing if it does not exist. */
    static List<ConsumerRecord<byte[], byte[]>> read(String topic) {
        List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
        if (!exists(topic)) {
            return records;
        }
        try (Consumer<byte[], byte[]> consumer =
                new KafkaConsumer<>(CONFIG, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            List<TopicPartition> partitions = consumer.partitionsFor(topic).stream()
                    .map(partition -> new TopicPartition(topic, partition.partition())).toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
                consumer.poll(Duration.ofMillis(20)).forEach(records::add);
            }
        }
        return records;
    }

    static List<String> values(String topic) {
        return read(topic).stream().map(record -> text(record.value())).toList();
    }

    /** The sum over the topic's partitions. */
    static long committed(String group, String topic) {
        return answer(ADMIN.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata()).entrySet().stream()
                .filter(commit -> commit.getKey().topic().equals(topic))
                .mapToLong(commit -> commit.getValue().offset()).sum();
    }

    static String header(ConsumerRecord<?, ?> record, String name) {
        Header header = record.headers().lastHeader(name);
        return header == null ? null : text(header.value());
    }

    static byte[] bytes(String text) {
        return text == null ? null : text.getBytes(UTF_8);
    }

    static String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, UTF_8);
    }

    private static <T> T answer(Future<T> request) {
        try {
            return request.get();
        } catch (InterruptedException | ExecutionException e) {
            throw new IllegalStateException(e);
        }
    }
}
