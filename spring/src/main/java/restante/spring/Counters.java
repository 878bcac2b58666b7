package restante.spring;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.composite.CompositeMeterRegistry;
import org.springframework.context.ApplicationContext;
import org.springframework.util.ClassUtils;
import org.springframework.util.function.SingletonSupplier;

/** Counts with Micrometer, if the application has it. */
interface Counters {
    String RETRIES = "restante.retries";
    String OUTAGE_WAITS = "restante.outage.waits";
    String LETTERS = "restante.letters";
    String LETTERS_REFUSED = "restante.letters.refused";
    String SKIPPED = "restante.skipped";
    String RECEIPTS = "restante.receipts";
    String RECEIPTS_LOST = "restante.receipts.lost";

    void count(String name, String group, String topic);

    static Counters of(ApplicationContext context) {
        boolean isPresent =
                ClassUtils.isPresent("io.micrometer.core.instrument.MeterRegistry", Counters.class.getClassLoader());
        return isPresent ? new Micrometer(context) : (name, group, topic) -> { };
    }

    /** A class of its own, so that it is not loaded without Micrometer. */
    final class Micrometer implements Counters {
        /** Looked up late, since the registry's binders may depend on the listeners. */
        private final SingletonSupplier<MeterRegistry> registries;

        private Micrometer(ApplicationContext context) {
            registries = SingletonSupplier.of(() -> context.getBeanProvider(MeterRegistry.class)
                    .getIfUnique(CompositeMeterRegistry::new));
        }

        @Override
        public void count(String name, String group, String topic) {
            registries.obtain().counter(name, "consumer", group == null ? "" : group, "topic", topic).increment();
        }
    }
}
