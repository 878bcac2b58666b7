package restante.spring;

import static org.assertj.core.api.Assertions.assertThat;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.junit.jupiter.api.Test;

class BacklogTest {
    private final Backlog backlog = new Backlog(record -> (Backlog.Kind) record.value());

    /** Each letter is a record: for the listener, passed over, or undecodable. */
    private static List<ConsumerRecord<Object, Object>> records(int partition, String kinds) {
        return IntStream.range(0, kinds.length()).mapToObj(offset -> new ConsumerRecord<Object, Object>(
                "t", partition, offset, null, Backlog.Kind.values()["lpu".indexOf(kinds.charAt(offset))])).toList();
    }

    private List<Integer> batchSizes() {
        List<Integer> sizes = new ArrayList<>();
        while (!backlog.isEmpty()) {
            sizes.add(backlog.takeBatch().size());
        }
        return sizes;
    }

    @Test
    void aBatchIsOfOneKindAndAnUndecodableRecordIsAlone() {
        backlog.putBack(records(1, "ll"));
        backlog.putBack(records(0, "llppuul"));
        assertThat(batchSizes()).containsExactly(2, 2, 1, 1, 3);
    }

    @Test
    void cutsHoldWhenTheRecordsAreFetchedAgain() {
        List<ConsumerRecord<Object, Object>> records = records(0, "llllll");
        backlog.putBack(records.subList(2, 6));
        backlog.isolate(records.get(2));
        assertThat(backlog.drop(partition -> true)).isEqualTo(Map.of(new TopicPartition("t", 0), 2L));

        backlog.putBack(records.subList(2, 6));
        backlog.putBack(records(1, "ll"));
        assertThat(batchSizes()).containsExactly(2, 1, 3);
        assertThat(backlog.hasCuts(Set.of(new TopicPartition("t", 0)))).isFalse();
    }

    @Test
    void splittingFindsEachFailingRecordAndKeepsTheOrder() {
        for (int seed = 0; seed < 200; seed++) {
            Random random = new Random(seed);
            Backlog splitting = new Backlog(record -> Backlog.Kind.FOR_LISTENER);
            List<ConsumerRecord<Object, Object>> all = IntStream.range(0, 3)
                    .mapToObj(partition -> records(partition, "l".repeat(1 + random.nextInt(40))))
                    .flatMap(List::stream).toList();
            List<ConsumerRecord<Object, Object>> failing = all.stream().filter(r -> random.nextInt(9) == 0).toList();
            List<ConsumerRecord<Object, Object>> settled = new ArrayList<>();
            splitting.putBack(all);
            for (int calls = 0; !splitting.isEmpty(); calls++) {
                assertThat(calls).as("seed %d", seed).isLessThan(2 * all.size());
                List<ConsumerRecord<Object, Object>> batch = splitting.takeBatch();
                if (batch.size() == 1 || Collections.disjoint(batch, failing)) {
                    settled.addAll(batch);
                } else {
                    splitting.putBack(batch);
                    splitting.split(batch);
                }
            }
            assertThat(settled).as("seed %d", seed).isEqualTo(all);
        }
    }
}
