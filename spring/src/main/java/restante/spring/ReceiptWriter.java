package restante.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Writes receipts on a thread of its own, so that they never fail or delay a listener. */
final class ReceiptWriter implements AutoCloseable {
    private static final Log LOG = LogFactory.getLog(ReceiptWriter.class);
    private static final int MOST_WAITING = 100_000;

    private final String topic;
    private final Counters counters;
    private final ExecutorService writer = new ThreadPoolExecutor(0, 1, 1, TimeUnit.MINUTES,
            new LinkedBlockingQueue<>(MOST_WAITING), Threads.daemons("restante-receipts-"));
    private final AtomicBoolean isFailing = new AtomicBoolean();

    ReceiptWriter(String topic, Counters counters) {
        this.topic = topic;
        this.counters = counters;
    }

    /** For each of these that is a replay: the listener has handled it, or it was kept from the listener. */
    void confirm(Tap tap, List<Consumed> records) {
        if (!tap.subscription().shared().properties().receipts().enabled()) {
            return;
        }
        for (Consumed consumed : records) {
            Replay replay = consumed.replay();
            if (replay != null && replay.id() != null && replay.group() != null) {
                boolean isHandled = !consumed.isPassedOver() && !consumed.isFiltered();
                try {
                    writer.execute(() -> write(tap, replay, isHandled));
                } catch (RejectedExecutionException e) {
                    ended(replay, e);
                }
            }
        }
    }

    private void write(Tap tap, Replay replay, boolean isHandled) {
        try {
            tap.outletForReceipts().send(null,
                    new ProducerRecord<>(topic, replay.id().getBytes(UTF_8), replay.receipt(isHandled).getBytes(UTF_8)))
                    .whenComplete((result, failure) -> ended(replay, failure));
        } catch (RuntimeException e) {
            ended(replay, e);
        }
    }

    private void ended(Replay replay, Throwable failure) {
        counters.count(failure == null ? Counters.RECEIPTS : Counters.RECEIPTS_LOST, replay.group(), replay.topic());
        boolean wasFailing = isFailing.getAndSet(failure != null);
        if (failure != null && !wasFailing) {
            LOG.warn("Receipts do not reach " + topic + ", so replays are not confirmed: " + Causes.root(failure));
        }
    }

    @Override
    public void close() {
        writer.shutdown();
        try {
            writer.awaitTermination(5, TimeUnit.SECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        writer.shutdownNow();
    }
}
