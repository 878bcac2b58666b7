package restante.spring;

import java.time.Duration;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;

final class Wait {
    private Wait() {
    }

    static void until(ThrowingRunnable assertion) {
        throughout(Duration.ZERO, assertion);
    }

    static void throughout(Duration time, ThrowingRunnable assertion) {
        Awaitility.await().during(time).pollDelay(Duration.ZERO).pollInterval(Duration.ofMillis(50)).pollInSameThread()
                .atMost(Duration.ofSeconds(60)).dontCatchUncaughtExceptions().untilAsserted(assertion);
    }
}
