package restante.spring;

import java.time.Duration;
import java.util.List;
import org.springframework.kafka.support.Acknowledgment;

/** Gives the receipts for one call of a listener once it has succeeded and, in a manual mode, has acknowledged. */
final class Confirmation implements Acknowledgment {
    private final Tap tap;
    private final List<Consumed> records;
    private final Acknowledgment real;
    private boolean hasSucceeded;
    private int acknowledged;
    private int confirmed;

    Confirmation(Tap tap, List<Consumed> records, Acknowledgment real) {
        this.tap = tap;
        this.records = records;
        this.real = real;
    }

    synchronized void succeed() {
        hasSucceeded = true;
        // The listener cannot acknowledge what it was never given.
        confirm(real == null || records.stream().allMatch(Consumed::isFiltered) ? records.size() : 0);
    }

    @Override
    public void acknowledge() {
        real.acknowledge();
        confirm(records.size());
    }

    @Override
    public void acknowledge(int index) {
        real.acknowledge(index);
        confirm(index + 1);
    }

    @Override
    public void nack(Duration sleep) {
        real.nack(sleep);
    }

    @Override
    public void nack(int index, Duration sleep) {
        real.nack(index, sleep);
        confirm(index);
    }

    @Override
    public boolean isOutOfOrderCommit() {
        return real.isOutOfOrderCommit();
    }

    private synchronized void confirm(int count) {
        acknowledged = Math.min(records.size(), Math.max(acknowledged, count));
        if (hasSucceeded) {
            tap.subscription().shared().receipts().confirm(tap, records.subList(confirmed, acknowledged));
            confirmed = acknowledged;
        }
    }
}
