package restante.spring;

import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.retrytopic.RetryTopicComponentFactory;

/** Gives every {@code @KafkaListener} retries, exact dead letters, the replay filter and receipts. */
@AutoConfiguration
@ConditionalOnClass(KafkaListener.class)
@ConditionalOnProperty(name = "restante.enabled", matchIfMissing = true)
@EnableConfigurationProperties(RestanteProperties.class)
public class RestanteAutoConfiguration {
    @Bean
    Shared restanteShared(RestanteProperties properties, ApplicationContext context) {
        return Shared.of(properties, context);
    }

    @Bean
    Installer restanteInstaller(Shared shared) {
        return new Installer(shared);
    }

    @Bean
    @ConditionalOnMissingBean
    RetryTopicComponentFactory restanteRetryTopics(Shared shared) {
        return new RetryTopics(shared.policy());
    }
}
