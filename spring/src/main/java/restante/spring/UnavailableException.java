package restante.spring;

/**
 * Something that the listener needs is away, so the partition waits and spends no retries. It counts anywhere among
 * an exception's causes.
 */
public class UnavailableException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public UnavailableException(String message) {
        super(message);
    }

    public UnavailableException(String message, Throwable cause) {
        super(message, cause);
    }
}
