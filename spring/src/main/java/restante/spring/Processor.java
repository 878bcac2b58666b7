package restante.spring;

import java.net.InetAddress;
import java.net.UnknownHostException;
import org.springframework.boot.info.BuildProperties;
import org.springframework.context.ApplicationContext;

/** The program that failed, as its letters name it. A part that is not known is null. */
record Processor(String name, String version, String host) {
    static Processor of(RestanteProperties properties, ApplicationContext context) {
        return new Processor(context.getEnvironment().getProperty("spring.application.name"),
                properties.version() != null ? properties.version() : version(context),
                properties.host() != null ? properties.host() : localHost());
    }

    private static String version(ApplicationContext context) {
        // Boot fills this property from the jar's manifest.
        String version = context.getEnvironment().getProperty("spring.application.version");
        if (version != null) {
            return version;
        }
        BuildProperties build = context.getBeanProvider(BuildProperties.class).getIfUnique();
        return build == null ? null : build.getVersion();
    }

    private static String localHost() {
        // Containers set this, and it needs no look-up.
        String name = System.getenv("HOSTNAME");
        try {
            return name != null ? name : InetAddress.getLocalHost().getHostName();
        } catch (UnknownHostException e) {
            return null;
        }
    }
}
