//! What a running server reads again.

use serde_json::json;

use crate::support::web::{Served, console_of, secret, token};
use crate::support::{Desk, letter};

#[test]
fn a_changed_file_takes_effect_and_a_bad_one_does_not() {
    let desk = Desk::sqlite();
    desk.import([letter(0, json!({}))]);
    let mounted = "[[token]]\nname = 'ci'\nrole = 'viewer'\nsecret = '${file:mounted}'\n";
    desk.write("mounted", secret("old") + "\n");
    desk.write("restante.toml", mounted);
    let served = desk.serve();
    let letters = |who| served.get(who, "/api/v1/letters");
    let admits = |served: &Served, who| {
        served.process.wait_for("the new token", || (letters(who).status == 200).then_some(()))
    };
    letters("old").says(200, "o-0");

    desk.write("mounted", secret("new"));
    admits(&served, "new");
    assert_eq!(letters("old").status, 401);

    for (bad, saying) in [
        (format!("{mounted}rolle = 1"), "restante.toml, line 5"),
        (String::new(), "turned off only with a restart"),
    ] {
        desk.write("restante.toml", bad);
        served.process.wait_for_output(saying);
        assert_eq!([letters("new").status, letters("").status], [200, 401]);
    }

    desk.write(
        "restante.toml",
        token("ops", "viewer", "[[mask]]\nfrom = 'key'\n[[label]]\nname = 'all'\nfrom = 'value'"),
    );
    admits(&served, "ops");
    assert!(!letters("ops").text().contains("o-0"));
    let reloads = || served.process.stderr().matches("configuration is read again").count();
    served.process.wait_for("two reloads", || (reloads() == 2).then_some(()));
    served.process.hang_up();
    served.process.wait_for("a third", || (reloads() == 3).then_some(()));
    assert!(served.process.terminate().success() && !served.process.stderr().contains("secret-of"));
}

#[test]
fn a_renewed_certificate_is_served_once_its_key_is_there() {
    let desk = Desk::sqlite();
    let [old, new] = ["old", "new"].map(|name| desk.certify(name));
    let mount = |from, name| std::fs::copy(from, desk.path(name)).unwrap();
    mount(&old[0], "tls.crt");
    mount(&old[1], "tls.key");
    desk.write("restante.toml", "[web.tls]\ncertificate = 'tls.crt'\nkey = 'tls.key'");
    let process = desk.spawn("serve");
    let url = console_of(&process);
    let is_served = |certificate: &std::path::Path| {
        let root = reqwest::Certificate::from_pem(&std::fs::read(certificate).unwrap()).unwrap();
        let client =
            reqwest::blocking::Client::builder().no_proxy().add_root_certificate(root).build().unwrap();
        client.get(format!("{url}/healthz")).send().is_ok()
    };
    assert!(url.starts_with("https://") && is_served(&old[0]) && !is_served(&new[0]));
    mount(&new[0], "tls.crt");
    process.wait_for("a complaint", || {
        (is_served(&old[0]) && process.stderr().contains("is not the key of")).then_some(())
    });
    mount(&new[1], "tls.key");
    process.wait_for("the new certificate", || is_served(&new[0]).then_some(()));
    assert!(!is_served(&old[0]));
}
