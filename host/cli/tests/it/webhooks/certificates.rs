//! Certificates are replaced while the API server calls.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::judges::{assert_has, configuration};
use super::stream::Stream;
use super::tls;
use super::widgets::Widgets;
use crate::harness::*;

/// The CAs in each of the three places that have them.
fn bundles(widgets: &Widgets) -> [String; 3] {
    let Widgets { world, plugin, .. } = widgets;
    [
        world.field(MUTATING, &configuration(plugin), "/webhooks/0/clientConfig"),
        world.field(VALIDATING, &configuration(plugin), "/webhooks/0/clientConfig"),
        world.field(CRD, &widgets.crd_name(), "/spec/conversion/webhook/clientConfig"),
    ]
    .map(|client_config| tls::bundle_in(&client_config))
}

#[test]
fn deleted_secret_and_renewal_replace_the_certificates_and_refuse_no_request() {
    let (widgets, balancer) = (Widgets::new(), Balancer::new());
    let home = widgets.world.another_namespace("host");
    // The pauses of a rotation shrink with the validity, and a loaded API server needs seconds.
    let validity = format!("{}s", (patience().as_secs() * 3 / 8).max(45));
    let mut hosts =
        [(); 2].map(|()| widgets.replica(&balancer, &home).flag("--webhook-cert-validity", &validity));
    hosts.iter_mut().for_each(|host| balancer.spawn(host));
    let stream = Stream::start(&widgets);
    // The certificate of both replicas, once they have the same and `bundle` vouches for it.
    let served = |bundle: &str| {
        let [first, second] = hosts.each_ref().map(|host| tls::served(&host.webhook_address(), bundle));
        if first == second { first } else { Err("the replicas differ".to_owned()) }
    };
    let expiry =
        || hosts.each_ref().map(|it| it.metrics().sum("tholepin_webhook_certificate_expiry_seconds", &[]));
    let old_ca = tls::published(&widgets.world, &widgets.plugin);
    eventually("one certificate", || served(&old_ca));

    home.delete(SECRET, "tholepin-webhooks");

    let both = eventually("a second CA", || {
        Some(tls::published(&widgets.world, &widgets.plugin)).filter(|bundle| *bundle != old_ca)
    });
    assert_has(&both, &[&old_ca]);
    let new_ca = both.replace(&old_ca, "");
    let first = eventually("a certificate of the new CA", || served(&new_ca));
    let before = expiry();
    stream.assert_unbroken("the switch to a new CA");
    eventually_eq(|| bundles(&widgets), [new_ca.as_str(); 3]);
    stream.assert_unbroken("the withdrawal of the old CA");

    eventually("a renewal", || expiry().iter().zip(before).all(|(now, before)| *now > before));
    eventually("the renewed certificate", || served(&new_ca).is_ok_and(|now| now != first));
    stream.assert_unbroken("a renewal");
    assert_eq!(bundles(&widgets), [new_ca.as_str(); 3]);
    assert!(hosts.iter().all(|host| !host.log().contains("PRIVATE KEY")));
}

/// The files of `--webhook-cert-dir` from a new CA, and the certificate as it is served.
fn issue(name: &str) -> ([(&'static str, String); 3], Vec<u8>) {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let (params, key) =
        (CertificateParams::new(["127.0.0.1".to_owned()]).unwrap(), KeyPair::generate().unwrap());
    let certificate = params.signed_by(&key, &ca).unwrap();
    let files = [("ca.crt", ca.pem()), ("tls.crt", certificate.pem()), ("tls.key", key.serialize_pem())];
    (files, certificate.der().to_vec())
}

#[test]
fn certificate_in_a_folder_is_served_and_read_again() {
    let (widgets, balancer) = (Widgets::new(), Balancer::new());
    let [(old_files, old), (new_files, new)] = ["old", "new"].map(issue);
    let put = |host: &Host, (name, text): &(&str, String)| drop(host.file(&format!("tls/{name}"), text));
    let host = widgets.host(&balancer);
    old_files.iter().for_each(|file| put(&host, file));
    let folder = host.home().join("files/tls");
    let mut host = host.flag("--webhook-cert-dir", folder);
    balancer.start(&mut host);
    let stream = Stream::start(&widgets);
    let (old_ca, new_ca) = (old_files[0].1.as_str(), new_files[0].1.as_str());
    assert_eq!(bundles(&widgets), [old_ca; 3]);

    // A certificate that does not fit its key leaves the last good one in use.
    host.causing(json!({"level": "WARN", "error": "does not fit"}), || put(&host, &new_files[1]));
    assert_eq!(tls::served(balancer.address(), old_ca), Ok(old));

    new_files.iter().for_each(|file| put(&host, file));

    eventually_eq(|| tls::served(balancer.address(), new_ca), Ok(new));
    eventually("the new CA everywhere", || bundles(&widgets).iter().all(|bundle| bundle.contains(new_ca)));
    stream.assert_unbroken("new files");
    assert!(!host.state_dir().join("webhooks.json").exists());
}
