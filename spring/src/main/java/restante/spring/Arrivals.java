package restante.spring;

import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.common.header.Headers;

/**
 * What the deserializers have seen during one poll. Kafka gives one {@code Headers} object to both of them and to the
 * record, so that joins the three. It is a list, since hashing by identity costs more than a healthy record should pay.
 */
final class Arrivals {
    private final List<Headers> keys = new ArrayList<>();
    private final List<Consumed> seen = new ArrayList<>();
    private boolean hasDoubt;
    private int next;

    /** For a deserializer: a record's value comes straight after its key. */
    Consumed at(Headers headers) {
        if (keys.isEmpty() || keys.get(keys.size() - 1) != headers) {
            Consumed consumed = new Consumed(headers);
            keys.add(headers);
            seen.add(consumed);
            hasDoubt |= consumed.mayBeReplayOrLetter();
        }
        return seen.get(seen.size() - 1);
    }

    /** A deserializer has failed, or has given null, as an {@code ErrorHandlingDeserializer} does for a failure. */
    void doubt() {
        hasDoubt = true;
    }

    /** Whether all of so many records were seen, and none needs a closer look. */
    boolean arePlain(int records) {
        return !hasDoubt && seen.size() == records;
    }

    /** No record will be made of the last one, and each poll brings it again. */
    void discardLast() {
        keys.remove(keys.size() - 1);
        seen.remove(seen.size() - 1);
    }

    /** For a record. Within a partition they come in order, so the search mostly ends at its first step. */
    Consumed match(Headers headers) {
        for (int step = 0; step < keys.size(); step++) {
            int index = (next + step) % keys.size();
            if (keys.get(index) == headers) {
                next = index + 1;
                return seen.get(index);
            }
        }
        // A record with no key and no value meets no deserializer.
        return new Consumed(headers);
    }
}
