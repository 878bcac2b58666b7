package restante.spring;

import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** An exception and its causes. */
final class Causes {
    private Causes() {
    }

    /** Outermost first. A circle of causes is followed once. */
    static List<Throwable> of(Throwable failure) {
        Set<Throwable> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        return Stream.iterate(failure, link -> link != null && seen.add(link), Throwable::getCause).toList();
    }

    static <T> Optional<T> find(Throwable failure, Class<T> type) {
        return of(failure).stream().filter(type::isInstance).map(type::cast).findFirst();
    }

    static boolean include(Throwable failure, List<? extends Class<?>> types) {
        return types.stream().anyMatch(type -> find(failure, type).isPresent());
    }

    static Throwable root(Throwable failure) {
        List<Throwable> chain = of(failure);
        return chain.get(chain.size() - 1);
    }
}
