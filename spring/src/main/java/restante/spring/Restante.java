package restante.spring;

import java.util.Map;
import java.util.TreeMap;

/** What a listener can say about the record that it is handling. */
public final class Restante {
    private static final ThreadLocal<Map<String, String>> LABELS = new ThreadLocal<>();

    private Restante() {
    }

    /**
     * Puts a label on the letter, should this call of the listener end in one. Call it on the listener's thread.
     *
     * @param name what letters are searched and counted by, such as {@code order_id}
     * @param value its text is taken; null is left out
     */
    public static void label(String name, Object value) {
        if (value == null) {
            return;
        }
        if (LABELS.get() == null) {
            LABELS.set(new TreeMap<>());
        }
        LABELS.get().put(name, value.toString());
    }

    /** The labels that this thread has set since the last call. */
    static Map<String, String> takeLabels() {
        Map<String, String> labels = LABELS.get();
        if (labels == null) {
            return Map.of();
        }
        LABELS.remove();
        return labels;
    }
}
