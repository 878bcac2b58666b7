package com.shop.harness;

import java.util.List;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/** {@code BROKERS open|deny-write|grant TOPIC}: exits once the broker enforces the change. */
public final class Access {
    private Access() {}

    public static void main(String[] args) throws Exception {
        // A topic with any rule is closed to whatever no rule allows, so the denial needs company.
        AclBinding allowAll = rule(args[2], AclOperation.ALL, AclPermissionType.ALLOW);
        AclBinding denyWrite = rule(args[2], AclOperation.WRITE, AclPermissionType.DENY);
        try (Admin admin = Topics.admin(args[0])) {
            switch (args[1]) {
                case "open" -> {
                    admin.createAcls(List.of(allowAll)).all().get();
                    Wait.until("everything is allowed", () -> holds(admin, allowAll));
                }
                case "deny-write" -> {
                    admin.createAcls(List.of(allowAll, denyWrite)).all().get();
                    Wait.until("writes are denied", () -> holds(admin, allowAll) && holds(admin, denyWrite));
                }
                case "grant" -> {
                    admin.deleteAcls(List.of(denyWrite.toFilter())).all().get();
                    Wait.until("writes are allowed", () -> !holds(admin, denyWrite));
                }
                default -> throw new IllegalArgumentException("Unknown action: " + args[1]);
            }
        }
    }

    private static AclBinding rule(String topic, AclOperation operation, AclPermissionType permission) {
        return new AclBinding(
                new ResourcePattern(ResourceType.TOPIC, topic, PatternType.LITERAL),
                new AccessControlEntry("User:*", "*", operation, permission));
    }

    private static boolean holds(Admin admin, AclBinding rule) throws Exception {
        return !admin.describeAcls(rule.toFilter()).values().get().isEmpty();
    }
}
