package restante.spring;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.springframework.kafka.listener.ExceptionClassifier;
import org.springframework.util.ClassUtils;

/** Which failures are tried again, and when. */
final class Policy {
    private static final String VALIDATION = "jakarta.validation.ValidationException";
    private static final Duration FIRST_PROBE = Duration.ofMillis(500);
    private static final Duration LONGEST_PROBE = Duration.ofSeconds(10);

    private final RestanteProperties.Retry retry;
    private final Duration longestOutage;
    private final List<Class<? extends Exception>> permanent;
    private final List<Class<? extends Exception>> outages;

    Policy(RestanteProperties properties) {
        retry = properties.retry();
        longestOutage = properties.outage().max();
        permanent = new ArrayList<>(retry.permanent());
        permanent.add(PermanentException.class);
        if (ClassUtils.isPresent(VALIDATION, null)) {
            permanent.add(ClassUtils.resolveClassName(VALIDATION, null).asSubclass(Exception.class));
        }
        outages = new ArrayList<>(properties.outage().exceptions());
        outages.add(UnavailableException.class);
    }

    /** Beyond those that Spring never retries. */
    List<Class<? extends Exception>> permanent() {
        return permanent;
    }

    /** An outage comes before all else, since a schema registry that is away fails the deserializer. */
    boolean isOutage(Throwable failure) {
        return Causes.include(failure, outages);
    }

    /** The wait before the next probe, or none if the outage has lasted too long. */
    Optional<Duration> afterOutage(int probes, Duration lasted) {
        return lasted.compareTo(longestOutage) < 0 ? Optional.of(probe(probes)) : Optional.empty();
    }

    /** The wait before the next try, or none if the record becomes a letter. */
    Optional<Duration> afterFailure(int failures, Throwable failure) {
        boolean isOver = failures > retry.retries() || Causes.include(failure, permanent)
                || Causes.include(failure, ExceptionClassifier.defaultFatalExceptionsList());
        return isOver ? Optional.empty() : Optional.of(doubled(retry.delay(), failures, retry.maxDelay()));
    }

    /** The wait after something was found to be away for the nth time. */
    static Duration probe(int nth) {
        return doubled(FIRST_PROBE, nth, LONGEST_PROBE);
    }

    private static Duration doubled(Duration first, int nth, Duration longest) {
        Duration wait = first.multipliedBy(1L << Math.min(nth - 1, 30));
        // A first wait that is set beyond the longest is meant.
        return Collections.max(List.of(first, Collections.min(List.of(wait, longest))));
    }
}
