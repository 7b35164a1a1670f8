//! The `node_compatibility` check: whether nodes can follow the control plane to the target minor.
//! It covers Karpenter's settings, and those changes in Kubernetes that a Node object gives a sign of.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    ClusterClient, ReadError,
    graded::Graded,
    karpenter::{AmiChoice, NodeClass, NodePool},
    node::{Node, SystemInfo},
};
use crate::domain::{
    Check, CheckCode, Minor, NodeKind, Observation, PlanImpact, Severity, Time, UnlistedNodes,
};

const NO_AL2_FROM: Minor = Minor::v1(33);
const SELINUX_MOUNT_FROM: Minor = Minor::v1(37);
const COMPLETE_UP_TO: Minor = Minor::v1(37);

/// What a node's image must not be from `minor` on. A roll usually brings a newer image, so these
/// matter only for nodes that keep theirs.
struct ImageLimit {
    minor: Minor,
    applies: fn(&SystemInfo) -> bool,
    finding: &'static str,
}

const IMAGE_LIMITS: [ImageLimit; 3] = [
    ImageLimit {
        minor: NO_AL2_FROM,
        applies: is_al2,
        finding: "Amazon Linux 2 has no images from 1.33 on",
    },
    ImageLimit {
        minor: Minor::v1(35),
        applies: may_use_cgroup_v1,
        finding: "From 1.35 the kubelet does not start on cgroup v1, which an old OS or kernel points to",
    },
    ImageLimit {
        minor: Minor::v1(36),
        applies: has_containerd_1,
        finding: "containerd 1.x is not supported from 1.36, and the kubelet is due to refuse it in 1.38",
    },
];

/// The whole name is compared, because it begins `Amazon Linux 2023` too.
fn is_al2(system: &SystemInfo) -> bool {
    system.os_image == "Amazon Linux 2"
}

fn has_containerd_1(system: &SystemInfo) -> bool {
    system.container_runtime_version.starts_with("containerd://1.")
}

fn is_windows(system: &SystemInfo) -> bool {
    system.operating_system == "windows"
}

/// No field gives the cgroup version. Bottlerocket lets its kubelet start on either.
fn may_use_cgroup_v1(system: &SystemInfo) -> bool {
    const OLD: [&str; 3] = ["CentOS Linux 7", "Red Hat Enterprise Linux 8", "Ubuntu 20.04"];
    let mut numbers = system.kernel_version.split(['.', '-']).map(|it| it.parse::<u32>().ok());
    let has_old_kernel =
        numbers.next().flatten().zip(numbers.next().flatten()).is_some_and(|it| it < (5, 8));
    let is_old =
        is_al2(system) || has_old_kernel || OLD.iter().any(|it| system.os_image.starts_with(it));
    is_old && !is_windows(system) && !system.os_image.starts_with("Bottlerocket")
}

fn may_enforce_selinux(system: &SystemInfo) -> bool {
    ["Bottlerocket", "Red Hat Enterprise Linux"].iter().any(|it| system.os_image.starts_with(it))
}

pub(super) async fn check(
    client: &ClusterClient,
    observed: &Observation,
    impact: &PlanImpact,
    (from, to): (Minor, Minor),
    now: Time,
) -> Result<Check, ReadError> {
    let (nodes, mut findings) = (client.nodes().await?, Graded::default());
    let (mut pools, mut classes) = Default::default();
    // A NodePool may have no nodes just now, and still be needed after the upgrade.
    if observed.unlisted_nodes == UnlistedNodes::Possible
        || nodes.iter().any(|it| it.karpenter_pool.is_some())
    {
        pools = findings.or_unknown(client.node_pools().await)?;
        classes = findings.or_unknown(client.ec2_node_classes().await)?;
    }
    check_karpenter(&pools, &classes, to, &mut findings);

    let keeps_image = |node: &&Node| match node.outside_kind(observed) {
        None => node.pool.as_ref().is_some_and(|pool| impact.custom_images.contains(pool)),
        Some(NodeKind::Karpenter) => {
            let class = node
                .karpenter_pool
                .as_ref()
                .and_then(|it| classes.get(pools.get(it)?.ec2_class.as_ref()?));
            class.is_some_and(|it| it.amis.keeps_image())
        }
        Some(kind) => kind == NodeKind::SelfManaged,
    };
    let mut note = |severity, finding: &str, affected: Vec<&Node>| {
        if let Some(places) = describe(&affected) {
            findings.add(severity, format!("{finding}: {places}"));
        }
    };
    let keeping = || nodes.iter().filter(keeps_image);
    for limit in IMAGE_LIMITS.iter().filter(|it| it.minor <= to) {
        note(
            Severity::Warn,
            limit.finding,
            keeping().filter(|it| (limit.applies)(&it.system)).collect(),
        );
    }
    let unreadable = keeping().filter(|it| NO_AL2_FROM <= to && it.system.os_image.is_empty());
    note(
        Severity::Unknown,
        "These nodes keep their image, and do not say what it is",
        unreadable.collect(),
    );

    let crosses = |minor| from < minor && minor <= to;
    let changes_runtime = |node: &&Node| {
        let minors = client.conventions.containerd_2.filter(|_| has_containerd_1(&node.system));
        minors.is_some_and(|(linux, windows)| {
            crosses(if is_windows(&node.system) { windows } else { linux })
        })
    };
    note(
        Severity::Warn,
        "The vendor moves these nodes to containerd 2, which has no schema 1 images and no CRI v1alpha2",
        nodes.iter().filter(changes_runtime).collect(),
    );
    note(
        Severity::Warn,
        "1.37 turns on SELinuxMount, which can break pods that share a volume under different SELinux labels",
        nodes
            .iter()
            .filter(|it| crosses(SELINUX_MOUNT_FROM) && may_enforce_selinux(&it.system))
            .collect(),
    );
    if to > COMPLETE_UP_TO {
        findings.add(
            Severity::Warn,
            format!("Kratchet's list of node changes goes only up to {COMPLETE_UP_TO}"),
        );
    }
    let summary = if findings.is_empty() {
        format!("No node shows anything that {to} is known to break.")
    } else {
        String::new()
    };
    Ok(findings.into_check(CheckCode::NodeCompatibility, &summary, now))
}

fn check_karpenter(
    pools: &BTreeMap<String, NodePool>,
    classes: &BTreeMap<String, NodeClass>,
    to: Minor,
    findings: &mut Graded,
) {
    for (name, class) in classes {
        match &class.amis {
            AmiChoice::Alias { family, release } if family == "al2" && NO_AL2_FROM <= to => findings.add(
                Severity::Fail,
                format!("The EC2NodeClass {name} has the alias al2@{release}, so from 1.33 Karpenter can launch no node from it. Move it to al2023 or bottlerocket first"),
            ),
            AmiChoice::Alias { family, release } if release != "latest" => findings.add(
                Severity::Warn,
                format!("The EC2NodeClass {name} pins {family}@{release}, so its nodes follow only if that release was built for {to}"),
            ),
            AmiChoice::Fixed => findings.add(
                Severity::Warn,
                format!("The EC2NodeClass {name} does not select its AMIs by alias, so its nodes stay on the old version until you change its amiSelectorTerms"),
            ),
            AmiChoice::Alias { .. } | AmiChoice::Default => {}
        }
    }
    for (name, _) in pools.iter().filter(|(_, pool)| pool.never_allows_drift()) {
        let finding = format!(
            "The NodePool {name} has a disruption budget of 0, so its nodes stay on the old version until they expire"
        );
        findings.add(Severity::Warn, finding);
    }
}

/// Names the first few pools, or nodes in no pool, and counts the nodes.
fn describe(nodes: &[&Node]) -> Option<String> {
    const SHOWN: usize = 3;
    let places: BTreeSet<_> = nodes.iter().map(|node| node.place()).collect();
    let more = if places.len() > SHOWN { " and others" } else { "" };
    let places = Vec::from_iter(places.into_iter().take(SHOWN)).join(", ");
    (!nodes.is_empty()).then(|| format!("{places}{more}, {} in all", nodes.len()))
}
