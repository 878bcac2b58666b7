package restante.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.kafka.support.serializer.DeserializationException;

/** A record as the broker gave it, before a deserializer or the listener could change it. */
final class Consumed {
    private final Header[] headers;
    private ConsumerRecord<Object, Object> record;
    private byte[] key;
    private byte[] value;
    private DeserializationException undecodable;
    private Replay replay;
    private boolean isPassedOver;
    private boolean isFiltered;
    private Map<String, String> labels = Map.of();

    Consumed(Headers headers) {
        this.headers = headers.toArray();
    }

    boolean mayBeReplayOrLetter() {
        for (Header header : headers) {
            String name = header.key();
            if (name.equals(Replay.ID) || name.equals(Replay.FOR) || name.equals(KafkaHeaders.DLT_ORIGINAL_TOPIC)) {
                return true;
            }
        }
        return false;
    }

    void keep(boolean isKey, byte[] bytes) {
        if (isKey) {
            key = bytes;
        } else {
            value = bytes;
        }
    }

    /** Notes that the key or the value could not be read. The first failure stands. */
    void fail(DeserializationException failure) {
        undecodable = undecodable == null ? failure : undecodable;
    }

    /** Joins the bytes to the record that was made of them, and decides whether the listener gets it. */
    void complete(ConsumerRecord<Object, Object> made, Subscription subscription) {
        record = made;
        replay = subscription.replayIn(this);
        isPassedOver = replay != null && replay.isForOthers() && subscription.shared().properties().replayFilter()
                || subscription.isOwnLetter(this);
    }

    ConsumerRecord<Object, Object> record() {
        return record;
    }

    byte[] key() {
        return key;
    }

    byte[] value() {
        return value;
    }

    Header[] headers() {
        return headers;
    }

    /** The last value of a header, or null. */
    byte[] header(String name) {
        for (int i = headers.length - 1; i >= 0; i--) {
            if (headers[i].key().equals(name)) {
                return headers[i].value();
            }
        }
        return null;
    }

    String text(String name) {
        byte[] bytes = header(name);
        return bytes == null ? null : new String(bytes, UTF_8);
    }

    /** Null if key and value were read. */
    DeserializationException undecodable() {
        return undecodable;
    }

    /** Null unless the record is a replay. */
    Replay replay() {
        return replay;
    }

    /** Whether the starter keeps it from the listener. */
    boolean isPassedOver() {
        return isPassedOver;
    }

    boolean isOrdinary() {
        return replay == null && undecodable == null && !isPassedOver;
    }

    /** Whether the application's own filter kept it from the listener. */
    boolean isFiltered() {
        return isFiltered;
    }

    void setFiltered(boolean filtered) {
        isFiltered = filtered;
    }

    Map<String, String> labels() {
        return labels;
    }

    void setLabels(Map<String, String> labels) {
        this.labels = labels;
    }
}
