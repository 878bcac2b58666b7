use super::*;

#[test]
fn mistakes_are_named_without_secrets() {
    let mail = "kind = 'email', host = 'h', from = 'a@b.test'";
    for (toml, reason) in [
        ("alert = [{ query = 'a' }]", "exactly one of"),
        ("alert = [{ burst = 1, backlog_above = 1 }]", "exactly one of"),
        ("alert = [{ backlog_above = 1, within = '1m' }]", "within goes with"),
        ("alert = [{ burst = 1, within = '0s' }]", "at least 1s"),
        ("alert = [{ burst = 1, within = '99999d' }]", "more than ten years"),
        ("alert = [{ burst = 1, baseline = '1h' }]", "go with spike"),
        ("alert = [{ spike = nan }]", "above 1"),
        ("alert = [{ spike = 2, per = 'topic' }]", "per goes with"),
        ("alert = [{ rate_above = '5' }]", "not a rate"),
        ("alert = [{ burst = 1, query = 'state:opne' }]", "the states are"),
        ("alert = [{ burst = 1, channels = ['pager'] }]", "no [channel.pager]"),
        ("alert = [{ burst = 1 }, { burst = 2 }]", "two alerts are named `burst`"),
        ("alerts.remind = '1s'", "never"),
        ("alerts.every = '0s'", "at least 100ms"),
        ("alerts.disable = ['spikes']", "the built-in rules are first-backlog"),
        ("channel.c = { kind = 'slack' }", "needs `url`"),
        ("channel.c = { kind = 'slack', url = 'hooks.test/hunter2' }", "not a valid http"),
        ("channel.c = { kind = 'slack', url = 'https://a.test', secret = 'hunter2' }", "takes no `secret`"),
        ("channel.c = { kind = 'webhook', url = 'https://a.test', secret = 'whsec_hunter2!' }", "Base64"),
        (&format!("channel.c = {{ {mail}, to = [] }}"), "nobody"),
        (&format!(r#"channel.c = {{ {mail}, to = ["a@b.test\nBcc: c@d.test"] }}"#), "not a mail address"),
        (
            &format!("channel.c = {{ {mail}, tls = 'none', username = 'u', password = 'hunter2' }}"),
            "only with TLS",
        ),
    ] {
        let error = settings(toml).unwrap_err();
        assert!(error.contains(reason) && !error.contains("hunter2"), "{toml}: {error}");
    }
    let valid =
        settings("channel.c = { kind = 'dingtalk', url = 'https://a.test/hunter2', secret = 'hunter2' }");
    assert!(!format!("{:?}", valid.unwrap()).contains("hunter2"));
}

#[test]
fn a_rule_with_a_built_in_name_takes_its_place() {
    let alerts =
        settings("alerts.disable = ['spool']\nalert = [{ name = 'spike', spike = 2.5 }]").unwrap().alerts;
    let rules = alerts.in_force();
    let spikes = Vec::from_iter(rules.iter().filter(|rule| rule.name == "spike").map(|rule| &rule.when));
    assert_eq!(spikes, ["a cause has 50 letters in 15m, and 2.5 times its rate over 24h"]);
    assert!(rules.iter().all(|rule| rule.name != "spool"));
}
