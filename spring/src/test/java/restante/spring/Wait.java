package restante.spring;

import java.time.Duration;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;

final class Wait {
    private Wait() {
    }

    static void until(ThrowingRunnable assertion) {
        Awaitility.await().pollDelay(Duration.ZERO).pollInterval(Duration.ofMillis(50)).pollInSameThread()
                .atMost(Duration.ofSeconds(60)).dontCatchUncaughtExceptions().untilAsserted(assertion);
    }
}
