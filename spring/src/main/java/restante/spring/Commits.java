package restante.spring;

import java.util.ArrayList;
import java.util.List;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionExecution;
import org.springframework.transaction.TransactionExecutionListener;

/**
 * Puts off work until the container's transaction has committed. Kafka's transaction manager has synchronizations
 * switched off, so this listens to the manager itself.
 */
final class Commits implements TransactionExecutionListener {
    private static final Commits LISTENER = new Commits();
    private static final ThreadLocal<List<Runnable>> PENDING = ThreadLocal.withInitial(ArrayList::new);

    private Commits() {
    }

    static synchronized void watch(PlatformTransactionManager manager) {
        if (manager instanceof ConfigurableTransactionManager configurable
                && !configurable.getTransactionExecutionListeners().contains(LISTENER)) {
            configurable.addListener(LISTENER);
        }
    }

    /** Under a manager that cannot be watched the work is never done, since no commit is ever known. */
    static void afterTransaction(Subscription subscription, Runnable work) {
        PlatformTransactionManager manager = Subscription.transactionManagerOf(subscription.container());
        if (manager == null) {
            work.run();
        } else if (manager instanceof ConfigurableTransactionManager) {
            PENDING.get().add(work);
        }
    }

    @Override
    public void afterCommit(TransactionExecution transaction, Throwable failure) {
        List<Runnable> pending = PENDING.get();
        PENDING.remove();
        if (failure == null) {
            pending.forEach(Runnable::run);
        }
    }

    @Override
    public void afterRollback(TransactionExecution transaction, Throwable failure) {
        PENDING.remove();
    }
}
