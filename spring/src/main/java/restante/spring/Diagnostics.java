package restante.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.springframework.kafka.support.KafkaHeaders;

/** What a letter says of its failure, beyond Spring's headers, and cut to a limit. */
record Diagnostics(Consumed consumed, Exception failure, int attempts, Processor processor) {
    static final int LONGEST_TRACE = 32 * 1024;

    private static final int SHORTEST_MESSAGE = 128;
    private static final int LONGEST_CHAIN = 16;
    private static final Set<String> TRACES =
            Set.of(KafkaHeaders.DLT_EXCEPTION_STACKTRACE, KafkaHeaders.EXCEPTION_STACKTRACE);
    private static final Set<String> MESSAGES =
            Set.of(KafkaHeaders.DLT_EXCEPTION_MESSAGE, KafkaHeaders.EXCEPTION_MESSAGE);

    /** The next limit to try for a letter that is too large. The last is 0. */
    static int lower(int limit) {
        return limit > 512 ? limit / 4 : 0;
    }

    /** Spring's headers, with trace and message cut, and then Restante's in place of any from an earlier failure. */
    Headers addTo(Headers springs, int limit) {
        int longestMessage = Math.max(limit / 8, SHORTEST_MESSAGE);
        Headers headers = new RecordHeaders();
        for (Header header : springs) {
            boolean isTrace = TRACES.contains(header.key());
            if (header.value() == null || !isTrace && !MESSAGES.contains(header.key())) {
                headers.add(header);
            } else if (limit > 0 || !isTrace) {
                String text = new String(header.value(), UTF_8);
                add(headers, header.key(), isTrace ? Cut.trace(text, limit) : Cut.text(text, longestMessage));
            }
        }
        Map<String, String> ours = new LinkedHashMap<>();
        ours.put("restante-chain", chain(longestMessage, limit > 0 ? LONGEST_CHAIN : 1));
        ours.put("restante-stage", consumed.undecodable() != null ? "deserialize" : "handle");
        ours.put("restante-attempts", Integer.toString(attempts));
        ours.put("restante-processor", processor.name());
        ours.put("restante-version", processor.version());
        ours.put("restante-host", processor.host());
        ours.put("restante-labels", labels(Math.max(limit / 4, SHORTEST_MESSAGE)));
        ours.forEach((name, value) -> add(headers.remove(name), name, value));
        return headers;
    }

    private static void add(Headers headers, String name, String value) {
        if (value != null) {
            headers.add(name, value.getBytes(UTF_8));
        }
    }

    /** Outermost first. A long chain loses its outer links, since letters are grouped by the root. */
    private String chain(int longestMessage, int mostLinks) {
        List<Throwable> links = Causes.of(failure);
        return links.stream().skip(Math.max(0, links.size() - mostLinks))
                .map(link -> Json.object(new TreeMap<>(Map.of("type", link.getClass().getName(),
                        "message", Cut.text(Objects.requireNonNullElse(link.getMessage(), ""), longestMessage)))))
                .collect(Collectors.joining(",", "[", "]"));
    }

    /** A label is kept whole or not at all, since part of an id would name something else. */
    private String labels(int room) {
        Map<String, String> fitting = new LinkedHashMap<>();
        int left = room;
        for (Map.Entry<String, String> label : consumed.labels().entrySet()) {
            int size = Cut.size(label.getKey() + label.getValue());
            if (size <= left) {
                fitting.put(label.getKey(), label.getValue());
                left -= size;
            }
        }
        return fitting.isEmpty() ? null : Json.object(fitting);
    }
}
