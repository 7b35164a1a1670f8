//! How a vendor marks its own builds, nodes and workloads.

use crate::domain::{Container, Minor, NodeKind, Observation};

pub struct Conventions {
    /// What goes before the number in the suffix of the vendor's versions, such as `gke.`.
    pub build_label: Option<&'static str>,
    /// A node label with the vendor's whole version, if the kubelet leaves the suffix out.
    pub version_label: Option<&'static str>,
    /// The labels, as key and value, of the kinds of node that only this vendor has.
    pub node_kinds: &'static [(&'static str, &'static str, NodeKind)],
    /// Whether the vendor runs this copy of the named add-on. Vendors support pairs of versions that
    /// the add-on's own project does not, so such a copy is not judged.
    pub runs_addon: fn(&str, &Container, &Observation) -> bool,
    /// The minors with which the vendor's Linux and Windows images move to containerd 2.
    pub containerd_2: Option<(Minor, Minor)>,
}

impl Conventions {
    pub const NONE: Self = Self {
        build_label: None,
        version_label: None,
        node_kinds: &[],
        runs_addon: |_, _, _| false,
        containerd_2: None,
    };

    /// For a vendor that installs Calico as the network plugin, and does not mark it.
    pub const WITH_CALICO: Self =
        Self { runs_addon: |addon, _, _| addon == "calico", ..Self::NONE };
}
