use std::{collections::BTreeMap, sync::LazyLock};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};

use super::{version::AddonVersion, *};
use crate::domain::{ImageRelease, Minor, Version};

static BUILT_IN: LazyLock<AddonRanges> = LazyLock::new(AddonRanges::default);

/// `workload` is an image, then labels as `key=value` and the names of environment variables.
fn recognise<'a>(ranges: &'a AddonRanges, workload: &str) -> Option<InstalledAddon<'a>> {
    let mut words = workload.split(' ');
    let image = ImageReference::of(words.next().unwrap());
    let pairs = words.clone().filter_map(|it| it.split_once('='));
    let labels: BTreeMap<_, _> =
        pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let env_names = &Vec::from_iter(words.map(str::to_owned));
    ranges.recognise(&Container {
        image,
        namespace: "",
        labels: &labels,
        annotation_keys: &[],
        env_names,
    })
}

fn judge(ranges: &AddonRanges, workload: &str, from: u64, to: u64) -> String {
    let installed = recognise(ranges, workload).unwrap_or_else(|| panic!("{workload}"));
    let finding = ranges.judge(&installed, (Minor::v1(from), Minor::v1(to)));
    finding.map_or("fits".into(), |it| format!("{:?}: {}", it.severity, it.text))
}

#[test]
fn add_ons_are_recognised_through_mirrors_and_odd_tags_and_lookalikes_are_not() {
    for (workload, expected) in [
        ("quay.io/jetstack/cert-manager-controller:v1.17.2", "cert-manager 1.17.2"),
        (
            "mirror.example:5000/quay/jetstack/cert-manager-controller:v1.17.2@sha256:ab",
            "cert-manager 1.17.2",
        ),
        ("mirror.example/jetstack-cert-manager-controller:v1.17.2", "cert-manager 1.17.2"),
        ("mirror.example:5000/cert-manager-controller", "cert-manager ?"),
        ("quay.io/jetstack/cert-manager-webhook:v1.17.2", ""),
        ("docker.io/istio/pilot:1.24.0-distroless", "istio 1.24.0"),
        ("mirror.example/pilot:1.24.0 app=istiod", "istio 1.24.0"),
        ("mirror.example/pilot:1.24.0", ""),
        ("docker.io/istio/proxyv2:1.24.0", ""),
        ("rancher/mirrored-calico-node:v3.29.1", "calico 3.29.1"),
        ("quay.io/tigera/operator:v1.42.0", ""),
        ("mcr.microsoft.com/aks/karpenter/controller:v1.1.0 app=karpenter", ""),
        ("quay.io/ceph/ceph:v19.2.0 app=rook-ceph-mon", ""),
        ("nginx/nginx-ingress:4.0.0", ""),
        ("example/keda-metrics-server:1.0.0", ""),
        ("registry.k8s.io/metrics-server/metrics-server:v0.8.0-eksbuild.3", "metrics-server 0.8.0"),
        ("quay.io/cilium/cilium:v1.17.9-260304 app.kubernetes.io/version=1.16.0", "cilium 1.17.9"),
        ("quay.io/cilium/cilium:3f9a1c2 app.kubernetes.io/version=v1.16.0", "cilium 1.16.0"),
        ("quay.io/cilium/cilium:latest helm.sh/chart=cilium-1.16.0", "cilium ?"),
        ("ghcr.io/fluxcd/source-controller:v1.9.1 app.kubernetes.io/version=v2.9.0", "flux 2.9.0"),
        ("ghcr.io/fluxcd/source-controller:v1.9.1", "flux ?"),
        (
            "gcr.io/knative-releases/knative.dev/serving/cmd/controller@sha256:ab app.kubernetes.io/version=1.19.0",
            "knative 1.19.0",
        ),
        ("cr.l5d.io/linkerd/controller:edge-25.4.4", "linkerd 2.18.0"),
        ("cr.l5d.io/linkerd/controller:edge-25.4.5", "linkerd ?"),
        ("cr.l5d.io/linkerd/controller:stable-2.14.10", "linkerd 2.14.10"),
        ("openpolicyagent/gatekeeper:v3.20.0 gatekeeper.sh/system=yes", "gatekeeper 3.20.0"),
        ("quay.io/gogatekeeper/gatekeeper:3.3.0", ""),
    ] {
        let shown = |it: InstalledAddon| {
            format!("{} {}", it.name, it.version.map_or("?".into(), |it| it.to_string()))
        };
        assert_eq!(
            recognise(&BUILT_IN, workload).map(shown).unwrap_or_default(),
            expected,
            "{workload}"
        );
    }
}

#[test]
fn only_real_breakage_fails_and_the_first_covering_release_is_named() {
    for (workload, from, to, expected) in [
        ("karpenter/controller:1.6.6", 33, 34, "fits"),
        (
            "karpenter/controller:1.6.5",
            33,
            34,
            "Fail: supports Kubernetes only up to 1.33, and 1.6.6 is the first release that covers 1.34",
        ),
        (
            "karpenter/controller:1.8.0",
            33,
            35,
            "Fail: supports Kubernetes only up to 1.34, and 1.9 is the first",
        ),
        ("karpenter/controller:1.10.0", 34, 35, "fits"),
        ("karpenter/controller:0.32.1", 28, 29, "Fail: is older than any release"),
        ("karpenter/controller:0.32.1", 27, 28, "Unknown: is not yet listed"),
        (
            "karpenter/controller:1.15.0",
            37,
            38,
            "Warn: supports Kubernetes only up to 1.37, and a release for 1.38 is not yet listed in the data of 2026-10-10",
        ),
        (
            "karpenter/controller:1.16.0",
            36,
            37,
            "Unknown: is not yet listed in the data of 2026-10-10",
        ),
        (
            "strimzi/operator:0.45.0",
            32,
            33,
            "Fail: crashes at start on 1.33 unless STRIMZI_KUBERNETES_VERSION is set, and 0.45.1 is",
        ),
        (
            "strimzi/operator:0.45.0 STRIMZI_KUBERNETES_VERSION",
            32,
            33,
            "Warn: is tested only up to 1.31",
        ),
        ("strimzi/operator:0.45.0", 31, 32, "Warn"),
        ("strimzi/operator:0.45.1", 32, 33, "fits"),
        (
            "cert-manager-controller:v1.17.2",
            33,
            34,
            "Warn: is tested only up to 1.33, and 1.19 is the first release that covers 1.34",
        ),
        ("cert-manager-controller:v1.12.9", 31, 32, "fits"),
        ("cert-manager-controller:v1.13.0", 31, 32, "Warn"),
        (
            "cert-manager-controller:v1.21.0",
            36,
            37,
            "Warn: is tested only up to 1.36, and a release for 1.37 is not yet listed in the data of 2026-08-22",
        ),
        (
            "cert-manager-controller:v1.21.0",
            31,
            33,
            "Warn: needs 1.33 or later, and the cluster passes through 1.32",
        ),
        (
            "cluster-autoscaler:v1.33.1",
            33,
            34,
            "Warn: is tested only up to 1.33, and 1.34 is the first release that covers 1.34, but needs 1.34, so upgrade it next",
        ),
        (
            "ingress-nginx/controller:v1.15.0",
            35,
            36,
            "Warn: is tested only up to 1.35, and the project was retired in March 2026",
        ),
        ("velero/velero:v1.14.0", 33, 34, "Inform: is tested only up to 1.29"),
        ("rook/ceph:v1.18.0", 33, 34, "Inform: is tested on 1.34 only in the later patches"),
        ("metrics-server:v0.7.2", 33, 37, "fits"),
        ("cilium/cilium:v1.19.1", 33, 34, "Unknown: is not yet listed"),
        ("cilium/cilium:latest", 33, 34, "Unknown: shows no version"),
    ] {
        let found = judge(&BUILT_IN, workload, from, to);
        assert!(found.starts_with(expected), "{workload} to 1.{to}: {found}");
    }
}

#[test]
fn an_operators_file_extends_or_replaces_the_built_in_ranges() {
    let addons = "addons:\r\n  Karpenter:\r\n    releases:\r\n      v1.6: {max: 1.30}\r\n  billing: {images: [acme/billing], past_range: FAIL, releases: {2.10: {max: '1.33'}, 2.11: {min: 1.33}}}\r\n";
    let file = format!("\u{feff}date: 2027-01-15\r\n{addons}");
    let extended = BUILT_IN.clone().with_file(file.as_bytes()).unwrap();
    assert!(judge(&extended, "karpenter/controller:1.6.6", 30, 31).contains("only up to 1.30"));
    assert_eq!(judge(&extended, "karpenter/controller:1.8.0", 33, 34), "fits");
    assert!(judge(&extended, "karpenter/controller:9.0.0", 33, 34).ends_with("2027-01-15"));
    assert!(judge(&extended, "acme/billing:2.10.3", 33, 34).starts_with("Fail"));
    assert!(recognise(&extended, "istio/pilot:1.24.0").is_some());

    let file = "{date: 2027-01-15, replace: true, addons: {}}";
    let replaced = BUILT_IN.clone().with_file(file.as_bytes()).unwrap();
    assert_eq!(recognise(&replaced, "istio/pilot:1.24.0"), None);
}

#[test]
fn a_malformed_file_is_refused_with_its_line() {
    for (fourth_line, cause) in [
        ("  istio: {releases: {1.31: {max: soon}}}", "not a version"),
        ("  istio: {releases: {1.31: {min: 1.34, max: 1.4}}}", "below min"),
        ("  istio: {releases: {1.31: {}}}", "needs a min"),
        ("  istio: {releases: {1.x: {max: 1.34}}}", "not a release"),
        ("  istio: {releases: {1.31: {maximum: 1.34}}}", "maximum"),
        ("  istio: {past_range: block}", "not one of"),
        ("  istio: {images: ['istio/pilot:1.0']}", "no tag"),
        ("  isito: {releases: {1.31: {max: 1.34}}}", "extends no built-in add-on"),
        ("  keda: {}", "keda"),
        ("  istio: [", ""),
    ] {
        let file = format!("date: 2027-01-15\naddons:\n  keda: {{note: ours}}\n{fourth_line}");
        let error = BUILT_IN.clone().with_file(file.as_bytes()).unwrap_err().0;
        assert!(error.contains("line 4") && error.contains(cause), "{fourth_line}: {error}");
    }
}

/// Any text at all, or text that is made of the pieces of versions and references.
fn any_text() -> impl Strategy<Value = String> {
    prop_oneof![any::<String>(), "([0-9]{1,21}|[-.:/@+_ vV]|1\\.34|20260101|lt-|AKS|gke|é){0,12}"]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_is_refused_or_reads_the_same_once_it_is_written_out(text in any_text()) {
        if let Ok(version) = text.parse::<Version>() {
            prop_assert_eq!(version.clone().normalised().to_string().parse(), Ok(version));
        }
        if let Ok(release) = text.parse::<ImageRelease>() {
            prop_assert!(release.is(&release.to_string()));
            prop_assert_eq!(release.to_string().parse(), Ok(release));
        }
        if let Some(version) = AddonVersion::in_tag(&text) {
            prop_assert_eq!(version.as_release().parse(), Ok(version));
        }
        let image = ImageReference::of(&text);
        let tag = image.tag.as_ref().map(|it| format!(":{it}")).unwrap_or_default();
        let written = ImageReference::of(&format!("{}{tag}@sha256:0", image.path.join("/")));
        prop_assert_eq!(written, image);
    }

    #[test]
    fn a_mirror_a_suffix_or_a_digest_does_not_change_what_is_recognised(
        mirror in "([a-z0-9.]{1,12}(:[0-9]{1,5})?/([a-z0-9._-]{1,8}/){0,3})?",
        separator in "[/-]",
        numbers in (0..100u8, 0..100u8, 0..100u8),
        suffix in "([-+_][a-zA-Z0-9._-]{0,12})?",
        digest in "(@sha256:[0-9a-f]{64})?",
    ) {
        let version = format!("{}.{}.{}", numbers.0, numbers.1, numbers.2);
        let found = recognise(&BUILT_IN, &format!("{mirror}istio{separator}pilot:v{version}{suffix}{digest}"));
        prop_assert_eq!(found.map(|it| (it.name, it.version)), Some(("istio", version.parse().ok())));
    }

    #[test]
    fn a_damaged_data_file_is_read_or_refused_without_a_panic(at in 0..200usize, text in any_text()) {
        let mut file = b"date: 2027-01-15\naddons:\n  a:\n    images: [a/b]\n    releases:\n      1.0: {min: 1.29, max: 1.33}\n".to_vec();
        let at = at % file.len();
        file.splice(at..at, text.bytes());
        match AddonRanges(BTreeMap::new()).with_file(&file) {
            Ok(ranges) => prop_assert!(ranges.summary().all(|(_, _, releases)| releases > 0)),
            Err(error) => prop_assert!(error.0.contains("line"), "{error}"),
        }
    }
}

#[test]
fn an_operators_tags_match_in_any_letter_case_and_a_bad_date_is_named() {
    let file = "date: 2027-01-15\naddons:\n  keda: {tag_prefixes: [LTS-], tags: {Gold: 2.19}}\n";
    let ranges = AddonRanges::default().with_file(file.as_bytes()).unwrap();
    let version = |image| recognise(&ranges, image).unwrap().version.unwrap().to_string();
    assert_eq!(version("kedacore/keda:LTS-2.18.1"), "2.18.1");
    assert_eq!(version("kedacore/keda:Gold"), "2.19.0");
    let error = ranges.with_file(b"date: 15/01/2027\naddons: {}").unwrap_err().0;
    assert!(error.contains("write it like 2030-01-31") && error.contains("line 1"), "{error}");
}
