package restante.spring;

import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.DirectFieldAccessor;

/** Reaches the few settings for which Spring Kafka has no accessor. A field that is gone fails the start. */
final class Fields {
    private Fields() {
    }

    @SuppressWarnings("unchecked")
    static <T> T read(Object bean, String name) {
        return (T) accessor(bean).getPropertyValue(name);
    }

    static void write(Object bean, String name, Object value) {
        accessor(bean).setPropertyValue(name, value);
    }

    private static DirectFieldAccessor accessor(Object bean) {
        Object target = AopProxyUtils.getSingletonTarget(bean);
        return target == null ? new DirectFieldAccessor(bean) : accessor(target);
    }
}
