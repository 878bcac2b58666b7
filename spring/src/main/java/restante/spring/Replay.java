package restante.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.header.Header;

/**
 * One send of a replay, as a consumer sees it.
 *
 * @param id null if the header is missing
 * @param topic the topic that it was sent to
 * @param group the group that reads it, or null
 * @param isForOthers whether it is addressed to other groups only
 */
record Replay(String id, String topic, String group, boolean isForOthers) {
    static final String ID = "restante-replay-id";
    static final String FOR = "restante-replay-for";

    /** Null if the addresses name only other topics: an upstream service has copied those headers along. */
    static Replay in(Header[] headers, String topic, String group) {
        String id = null;
        List<String> addresses = new ArrayList<>();
        for (Header header : headers) {
            if (header.value() != null && header.key().equals(ID)) {
                id = new String(header.value(), UTF_8);
            } else if (header.value() != null && header.key().equals(FOR)) {
                addresses.add(new String(header.value(), UTF_8));
            }
        }
        if (addresses.isEmpty()) {
            return new Replay(id, topic, group, false);
        }
        if (addresses.stream().noneMatch(address -> address.startsWith(topic + ":"))) {
            return null;
        }
        return new Replay(id, topic, group, group == null || !addresses.contains(topic + ":" + group));
    }

    String receipt(boolean isHandled) {
        Map<String, String> fields = new LinkedHashMap<>();
        fields.put("replay_id", id);
        fields.put("topic", topic);
        fields.put("group", group);
        fields.put("outcome", isHandled ? "handled" : "skipped");
        return Json.object(fields);
    }
}
