package restante.spring;

import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.springframework.kafka.KafkaException;
import org.springframework.kafka.core.KafkaOperations;
import org.springframework.kafka.listener.DeadLetterPublishingRecoverer;

/** Spring's own recoverer, so that the headers are Spring's, given the consumed bytes in place of the objects. */
class ExactRecoverer extends DeadLetterPublishingRecoverer {
    ExactRecoverer(Function<ProducerRecord<?, ?>, KafkaOperations<?, ?>> templates,
            BiFunction<ConsumerRecord<?, ?>, Exception, TopicPartition> destinations) {
        super(templates, destinations);
        setSkipSameTopicFatalExceptions(false);
    }

    static ExactRecoverer to(String topic, Tap tap) {
        return new ExactRecoverer(letter -> tap.outletForLetters().template(),
                (record, failure) -> new TopicPartition(topic, record.partition()));
    }

    /** Returns when the broker has the letter, with its topic. None if the chain of retry topics ends in nothing. */
    final Optional<String> write(Tap tap, Consumed consumed, Exception failure, int attempts) {
        Processor processor = tap.subscription().shared().processor();
        Diagnostics diagnostics = new Diagnostics(consumed, failure, attempts, processor);
        Exact exact = new Exact(consumed, tap.outletForLetters(), diagnostics);
        super.accept(exact, null, failure);
        return Optional.ofNullable(exact.writtenTo);
    }

    @Override
    protected final void send(ProducerRecord<Object, Object> letter, KafkaOperations<Object, Object> template,
            ConsumerRecord<?, ?> record) {
        if (!(record instanceof Exact exact)) {
            super.send(letter, template, record);
            return;
        }
        for (int limit = Diagnostics.LONGEST_TRACE; exact.writtenTo == null; limit = Diagnostics.lower(limit)) {
            try {
                exact.outlet.write(record.topic(), new ProducerRecord<>(letter.topic(), letter.partition(),
                        exact.key(), exact.value(), exact.diagnostics.addTo(letter.headers(), limit)));
                exact.writtenTo = letter.topic();
            } catch (RuntimeException e) {
                if (Causes.find(e, RecordTooLargeException.class).isEmpty()) {
                    throw e;
                } else if (limit == 0) {
                    throw new KafkaException("The letter is too large even with no trace. Raise max.message.bytes of "
                            + letter.topic(), e);
                }
            }
        }
    }

    /** Carries what {@link #send} needs through Spring's code. */
    private static final class Exact extends ConsumerRecord<byte[], byte[]> {
        private final Outlet outlet;
        private final Diagnostics diagnostics;
        private String writtenTo;

        Exact(Consumed consumed, Outlet outlet, Diagnostics diagnostics) {
            super(consumed.record().topic(), consumed.record().partition(), consumed.record().offset(),
                    consumed.record().timestamp(), consumed.record().timestampType(), NULL_SIZE, NULL_SIZE,
                    consumed.key(), consumed.value(), new RecordHeaders(consumed.headers()), Optional.empty());
            this.outlet = outlet;
            this.diagnostics = diagnostics;
        }
    }
}
