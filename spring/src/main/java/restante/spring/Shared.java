package restante.spring;

import org.springframework.context.ApplicationContext;

/** What all listeners of an application have in common. */
record Shared(RestanteProperties properties, ApplicationContext context, Policy policy, Processor processor,
        Counters counters, Outlets outlets, ReceiptWriter receipts) implements AutoCloseable {

    static Shared of(RestanteProperties properties, ApplicationContext context) {
        Counters counters = Counters.of(context);
        return new Shared(properties, context, new Policy(properties), Processor.of(properties, context), counters,
                new Outlets(properties), new ReceiptWriter(properties.receipts().topic(), counters));
    }

    @Override
    public void close() {
        receipts.close();
        outlets.close();
    }
}
