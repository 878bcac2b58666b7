package restante.spring;

import org.springframework.scheduling.concurrent.CustomizableThreadFactory;

/** The starter's threads never keep an application from ending. */
final class Threads {
    private Threads() {
    }

    static CustomizableThreadFactory daemons(String prefix) {
        CustomizableThreadFactory factory = new CustomizableThreadFactory(prefix);
        factory.setDaemon(true);
        return factory;
    }
}
