package restante.spring;

import java.lang.reflect.Constructor;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;
import org.springframework.beans.BeanUtils;
import org.springframework.util.ClassUtils;

/** Takes the result of a poll apart, and puts one together. */
final class Polls {
    /** Kafka 4 deprecates the only constructor that Kafka 3 has. */
    @SuppressWarnings("rawtypes")
    private static final Constructor<ConsumerRecords> WITH_NEXT_OFFSETS =
            ClassUtils.getConstructorIfAvailable(ConsumerRecords.class, Map.class, Map.class);

    private Polls() {
    }

    static TopicPartition partitionOf(ConsumerRecord<?, ?> record) {
        return new TopicPartition(record.topic(), record.partition());
    }

    @SuppressWarnings("unchecked")
    static List<ConsumerRecord<Object, Object>> list(Iterable<? extends ConsumerRecord<?, ?>> records) {
        List<ConsumerRecord<Object, Object>> list = new ArrayList<>();
        records.forEach(record -> list.add((ConsumerRecord<Object, Object>) record));
        return list;
    }

    /** In the order of the list. */
    static Map<TopicPartition, List<ConsumerRecord<Object, Object>>> byPartition(
            List<ConsumerRecord<Object, Object>> records) {
        return records.stream()
                .collect(Collectors.groupingBy(Polls::partitionOf, LinkedHashMap::new, Collectors.toList()));
    }

    @SuppressWarnings("unchecked")
    static ConsumerRecords<Object, Object> of(List<ConsumerRecord<Object, Object>> records) {
        return WITH_NEXT_OFFSETS == null ? new ConsumerRecords<>(byPartition(records))
                : BeanUtils.instantiateClass(WITH_NEXT_OFFSETS, byPartition(records), Map.of());
    }
}
