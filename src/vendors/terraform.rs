//! Describes the cluster and node pool resources of each vendor's Terraform provider. An attribute
//! is named by a dotted path, such as `node_config.0.image_type`.

use serde_json::Value;

use crate::domain::{Observation, Version};

type Names = &'static [&'static str];

pub struct Provider {
    pub cluster: ClusterSchema,
    pub pool_types: Names,
    /// Gets a reference to a pool resource's cluster, in a form that `locate` accepts.
    pub cluster_of_pool: fn(&Value) -> Option<String>,
    pub pool: PoolSchema,
    /// Tells users what `terraform apply` does if the configuration still pins a version that the
    /// cluster has been upgraded from.
    pub stale_pin: &'static str,
}

pub struct ClusterSchema {
    /// The Terraform resource types. The first is the usual one.
    pub types: Names,
    pub reference: fn(&Value) -> Option<String>,
    pub name: &'static str,
    pub version: &'static str,
    pub pinned_as: Pin,
    /// The attribute with the running version, if `version` holds only the requested one.
    pub running_version: Option<&'static str>,
    /// The nested blocks that each define a pool. An empty path means the cluster resource itself.
    pub pools: &'static [(&'static str, PoolSchema)],
    /// A boolean attribute that deletes a pool when it is set to true.
    pub deletes_a_pool: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pin {
    Exact,
    Minor,
    /// A minimum: the provider upgrades the cluster to it, and never downgrades.
    Floor,
}

pub struct PoolSchema {
    pub name: PoolName,
    pub version: Option<&'static str>,
    pub image_type: Option<&'static str>,
    pub image_release: Option<&'static str>,
    /// Attributes whose change deletes and recreates the pool, although Terraform's plan says
    /// "update".
    pub rotated_by: Names,
    /// Families of image types. A change between images of these families is made in place, and any
    /// other change of image recreates the pool.
    pub images_in_place: Option<Names>,
}

pub enum PoolName {
    At(&'static str),
    Always(&'static str),
}

impl PoolSchema {
    pub const fn named_by(attribute: &'static str) -> Self {
        Self {
            name: PoolName::At(attribute),
            version: None,
            image_type: None,
            image_release: None,
            rotated_by: &[],
            images_in_place: None,
        }
    }
}

pub fn attribute<'a>(values: &'a Value, path: &str) -> &'a Value {
    let pointer: String = path.split_terminator('.').flat_map(|part| ["/", part]).collect();
    values.pointer(&pointer).unwrap_or(&Value::Null)
}

pub fn text<'a>(values: &'a Value, path: &str) -> Option<&'a str> {
    attribute(values, path).as_str().filter(|text| !text.is_empty())
}

/// Fills the `{}` placeholders of `form` with the attributes at `paths`.
pub(super) fn filled(form: &str, values: &Value, paths: &[&str]) -> Option<String> {
    paths
        .iter()
        .try_fold(form.to_owned(), |form, path| Some(form.replacen("{}", text(values, path)?, 1)))
}

/// A value that the Terraform configuration should have in order to match the cluster.
pub struct Pinned {
    pub resource: &'static str,
    pub node_pool: Option<String>,
    pub attribute: &'static str,
    pub value: String,
}

impl Provider {
    /// Formats a version the way that this provider's configuration writes it.
    pub fn spell(&self, version: &Version) -> String {
        match self.cluster.pinned_as {
            Pin::Minor => version.minor().to_string(),
            Pin::Exact | Pin::Floor => version.to_string(),
        }
    }

    /// The versions and images that a configuration needs in order to match the cluster.
    pub fn pins(&self, observed: &Observation) -> Vec<Pinned> {
        let mut pins =
            Vec::from_iter(observed.control_plane.version.as_ref().map(|version| Pinned {
                resource: self.cluster.types[0],
                node_pool: None,
                attribute: self.cluster.version,
                value: self.spell(version),
            }));
        for pool in &observed.pools {
            // A release that does not begin with a digit is a launch template version, which
            // Terraform manages, so the pool gets no pins.
            let is_custom = self.pool.image_release.is_some()
                && pool.image_release.as_ref().is_some_and(|it| !it.starts_with(char::is_numeric));
            let values = [
                self.pool.version.zip(pool.version.as_ref().map(|it| self.spell(it))),
                self.pool.image_type.zip(pool.image_type.clone()),
                self.pool.image_release.zip(pool.image_release.clone()),
            ];
            pins.extend(values.into_iter().flatten().filter(|_| !is_custom).map(
                |(attribute, value)| Pinned {
                    resource: self.pool_types[0],
                    node_pool: Some(pool.name.clone()),
                    attribute,
                    value,
                },
            ));
        }
        pins
    }
}
