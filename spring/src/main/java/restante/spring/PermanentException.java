package restante.spring;

/** A retry cannot help, so the record becomes a letter at once. It counts anywhere among an exception's causes. */
public class PermanentException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public PermanentException(String message) {
        super(message);
    }

    public PermanentException(String message, Throwable cause) {
        super(message, cause);
    }
}
