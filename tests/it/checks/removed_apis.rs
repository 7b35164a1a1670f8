use super::*;

const MANIFESTS: &str = "removed_api_manifests";

fn applied(manifest: &str) -> Value {
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": manifest});
    json!([{"metadata": {"name": "old", "annotations": annotations}}])
}

#[tokio::test]
async fn each_beta_is_reported_from_the_minor_that_removes_it() {
    let removals = [
        (34, "admissionregistration.k8s.io", "validatingadmissionpolicies"),
        (34, "admissionregistration.k8s.io", "validatingadmissionpolicybindings"),
        (37, "storage.k8s.io", "volumeattributesclasses"),
        (37, "networking.k8s.io", "servicecidrs"),
        (37, "networking.k8s.io", "ipaddresses"),
        (38, "resource.k8s.io", "deviceclasses"),
        (38, "resource.k8s.io", "resourceclaimtemplates"),
    ];
    let offered: Vec<_> = (34..=39).map(|minor| format!("v1.{minor}.0+1")).collect();
    let rig = open(with(vultr(), json!({"offered": offered})), json!({})).await;
    let check = async |minor: u32| {
        check_in(&rig.plan(json!({"version": format!("1.{minor}")})).await, MANIFESTS)
    };
    is(&check(38).await, "pass", "between 1.33 and 1.38");
    is(&check(39).await, "warn", "only up to 1.38");
    for (minor, group, resource) in removals {
        let manifest = json!({"apiVersion": format!("{group}/v1beta1"), "kind": "Thing"});
        rig.fill(json!({"objects": {resource: applied(&manifest.to_string())}})).await;
        is(&check(minor).await, "fail", &format!("{group}/v1beta1, which 1.{minor} removes"));
        if minor > 34 {
            is(&check(minor - 1).await, "pass", "No object");
        }
    }
}

#[tokio::test]
async fn a_manifest_or_a_release_that_cannot_be_read_gives_no_pass() {
    let call = json!({"group": "", "version": "v1", "resource": "olds", "removed_release": "soon"});
    let objects = json!({"validatingadmissionpolicies": applied("apiVersion: v1beta1")});
    let rig = open(gke(), json!({"deprecated_calls": [call], "objects": objects})).await;
    let plan = rig.plan(to_1_34()).await;
    is(&check_in(&plan, MANIFESTS), "unknown", "manifest of old");
    is(&check_in(&plan, "removed_api_calls"), "unknown", "olds in v1, and the release");
}
