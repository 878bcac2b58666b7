package restante.spring;

import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;

/** What the test's listener was given, and what it does with each value. */
class Journal {
    final List<String> calls = new CopyOnWriteArrayList<>();
    final List<String> handled = new CopyOnWriteArrayList<>();
    /** By default a value with "bad" in it fails. */
    volatile Function<String, RuntimeException> failure =
            value -> value.contains("bad") ? new IllegalStateException("Cannot bill " + value) : null;

    void handle(Object given) {
        String value = String.valueOf(given);
        calls.add(value);
        Restante.label("value", value);
        RuntimeException thrown = failure.apply(value);
        if (thrown != null) {
            throw thrown;
        }
        handled.add(value);
    }

    int callsOf(String value) {
        return Collections.frequency(calls, value);
    }
}
