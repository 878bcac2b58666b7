package com.shop.harness;

import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.quota.ClientQuotaFilter;

/** {@code BROKERS CLIENT_ID BYTES_A_SECOND}: exits once the broker limits what that client writes. */
public final class Quota {
    private Quota() {}

    public static void main(String[] args) throws Exception {
        ClientQuotaEntity client = new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, args[1]));
        ClientQuotaAlteration.Op rate = new ClientQuotaAlteration.Op("producer_byte_rate", Double.valueOf(args[2]));
        try (Admin admin = Topics.admin(args[0])) {
            admin.alterClientQuotas(List.of(new ClientQuotaAlteration(client, List.of(rate)))).all().get();
            Wait.until("the quota holds",
                    () -> admin.describeClientQuotas(ClientQuotaFilter.all()).entities().get().containsKey(client));
        }
    }
}
