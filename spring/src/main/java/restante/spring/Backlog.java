package restante.spring;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/**
 * Records that were polled and are still to be delivered, and the places at which batches must end. After a failure the
 * rest of a poll comes from here, since a seek would fetch and deserialize it all again for each letter.
 */
final class Backlog {
    /** A batch holds records of one kind. */
    enum Kind { FOR_LISTENER, PASSED_OVER, UNDECODABLE }

    private final Function<ConsumerRecord<Object, Object>, Kind> kinds;
    private final Deque<ConsumerRecord<Object, Object>> waiting = new ArrayDeque<>();
    /** Offsets, so that they still hold when the records are fetched again. Each begins a batch. */
    private final Map<TopicPartition, NavigableSet<Long>> cuts = new HashMap<>();

    Backlog(Function<ConsumerRecord<Object, Object>, Kind> kinds) {
        this.kinds = kinds;
    }

    boolean isEmpty() {
        return waiting.isEmpty();
    }

    /** These come next. */
    void putBack(List<ConsumerRecord<Object, Object>> records) {
        for (int i = records.size() - 1; i >= 0; i--) {
            waiting.addFirst(records.get(i));
        }
    }

    /** Forgets the records of some partitions, and gives the offset of each one's first. */
    Map<TopicPartition, Long> drop(Predicate<TopicPartition> which) {
        Map<TopicPartition, Long> first = new HashMap<>();
        waiting.removeIf(record -> {
            TopicPartition partition = Polls.partitionOf(record);
            boolean isDropped = which.test(partition);
            if (isDropped) {
                first.merge(partition, record.offset(), Math::min);
            }
            return isDropped;
        });
        return first;
    }

    /** Makes the record come in a batch of its own. */
    void isolate(ConsumerRecord<?, ?> record) {
        cut(record, record.offset());
        cut(record, record.offset() + 1);
    }

    /** Makes these come in smaller batches: each partition by itself, or the two halves of one. */
    void split(List<ConsumerRecord<Object, Object>> batch) {
        Collection<List<ConsumerRecord<Object, Object>>> partitions = Polls.byPartition(batch).values();
        for (List<ConsumerRecord<Object, Object>> records : partitions) {
            ConsumerRecord<?, ?> last = records.get(records.size() - 1);
            cut(last, last.offset() + 1);
            if (partitions.size() == 1) {
                cut(last, records.get(records.size() / 2).offset());
            }
        }
    }

    private void cut(ConsumerRecord<?, ?> of, long offset) {
        cuts.computeIfAbsent(Polls.partitionOf(of), partition -> new TreeSet<>()).add(offset);
    }

    boolean hasCuts(Set<TopicPartition> partitions) {
        return !Collections.disjoint(cuts.keySet(), partitions);
    }

    List<ConsumerRecord<Object, Object>> takeAll() {
        List<ConsumerRecord<Object, Object>> all = new ArrayList<>(waiting);
        waiting.clear();
        return all;
    }

    /** The longest batch that passes no cut. A partition with a cut ahead shares it with no other. */
    List<ConsumerRecord<Object, Object>> takeBatch() {
        ConsumerRecord<Object, Object> first = waiting.removeFirst();
        List<ConsumerRecord<Object, Object>> batch = new ArrayList<>(List.of(first));
        Kind kind = kinds.apply(first);
        Long end = nextCut(first);
        while (kind != Kind.UNDECODABLE && !waiting.isEmpty()) {
            ConsumerRecord<Object, Object> next = waiting.getFirst();
            boolean belongs = Polls.partitionOf(next).equals(Polls.partitionOf(first))
                    ? end == null || next.offset() < end
                    : end == null && nextCut(next) == null;
            if (!belongs || kinds.apply(next) != kind) {
                break;
            }
            batch.add(waiting.removeFirst());
        }
        return batch;
    }

    /** Null if there is none. The partition's cuts are forgotten once all are passed. */
    private Long nextCut(ConsumerRecord<?, ?> record) {
        TopicPartition partition = Polls.partitionOf(record);
        NavigableSet<Long> offsets = cuts.get(partition);
        Long next = offsets == null ? null : offsets.higher(record.offset());
        if (next == null) {
            cuts.remove(partition);
        }
        return next;
    }
}
